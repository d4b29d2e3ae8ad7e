"""Bare matrices in `.npy` and `.mat` files, which name neither their columns nor their rate."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.matlab import read_variables


def read_matrix_file(path: Path, variable: str | None = None) -> np.ndarray:
    """Float64 [samples, columns]. Further axes, as in [samples, sensors, values], are joined."""
    matrix = _from_matlab(path, variable) if path.suffix.lower() == ".mat" else _from_numpy(path)
    if not _is_matrix(matrix):
        raise UserError(f"{path}: expected a matrix of numbers, with one row a sample.")
    return np.array(matrix, np.float64).reshape(len(matrix), -1)


def _is_matrix(value: object) -> bool:
    is_array = isinstance(value, np.ndarray) and value.dtype.kind in "fiu"
    return is_array and np.ndim(value) >= 2 and np.size(value) > 0  # type: ignore[arg-type]


def _from_numpy(path: Path) -> np.ndarray:
    try:
        # Mapped, so that a header's promise is checked before any memory is given to it.
        return np.lib.format.open_memmap(path, "r")
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise UserError(f"{path}: cut short, or not a plain .npy array: {error}.") from None


def _from_matlab(path: Path, variable: str | None) -> np.ndarray:
    matrices = {name: item for name, item in read_variables(path).items() if _is_matrix(item)}
    if variable is None and len(matrices) == 1:
        (variable,) = matrices
    if variable not in matrices:
        raise UserError(
            f"{path}: holds the matrices {list(matrices)}. Name one as `variable` in corpus.yaml."
        )
    return matrices[variable]
