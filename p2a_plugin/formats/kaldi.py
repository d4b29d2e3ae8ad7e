"""Kaldi tables and archives. The only module that imports kaldiio."""

import struct
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from kaldiio import matio

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_lines, replacing, write_text

_MATRIX_OPENINGS = (b"\0BFM", b"\0BDM", b"\0BCM", b" [")


def read_table(path: Path) -> dict[str, str]:
    """Lines of `id value`."""
    table: dict[str, str] = {}
    for line in read_lines(path):
        key, *value = line.split(maxsplit=1)
        if key in table:
            raise UserError(f"{path}: {key} is listed twice.")
        table[key] = "".join(value)
    return table


def read_optional_table(path: Path) -> dict[str, str]:
    return read_table(path) if path.exists() else {}


def write_table(path: Path, table: Mapping[str, object]) -> None:
    write_text(path, "".join(f"{key} {value}\n" for key, value in table.items()))


def read_matrices(scp: Path) -> dict[str, np.ndarray]:
    """Float32 [rows, columns] by id."""
    return {key: read_matrix(scp, key, location) for key, location in read_table(scp).items()}


def read_matrix(scp: Path, key: str, location: str) -> np.ndarray:
    """One entry. The archive is opened here, because kaldiio would run a pipe or load a pickle."""
    ark, _, offset = location.rpartition(":")
    if not (ark and offset.isdecimal()):
        raise UserError(f"{scp}: {key} must be `file.ark:offset`, not {location!r}.")
    try:
        with Path(ark).open("rb") as stream:
            stream.seek(int(offset))
            if not stream.read(4).startswith(_MATRIX_OPENINGS):
                raise ValueError("the entry is not a matrix of numbers")
            stream.seek(int(offset))
            return np.array(matio.read_kaldi(stream), np.float32, ndmin=2)
    except (MemoryError, OverflowError):
        raise UserError(f"{scp}: the header of {key} promises more than {ark} holds.") from None
    except (OSError, ValueError, AssertionError, RuntimeError, struct.error) as error:
        raise UserError(f"{scp}: cannot read {key} from {ark}: {error}") from None


def write_matrices(scp: Path, matrices: Iterable[tuple[str, np.ndarray]]) -> None:
    """Write `scp`, and the `.ark` beside it that it points into."""
    ark, locations = scp.resolve().with_suffix(".ark"), {}
    with replacing(ark) as scratch, scratch.open("wb") as stream:
        for key, matrix in matrices:
            stream.write(f"{key} ".encode())
            locations[key] = f"{ark}:{stream.tell()}"
            matio.write_array(stream, np.ascontiguousarray(matrix, np.float32))
        # Old offsets must never point into the new archive.
        scp.unlink(missing_ok=True)
    write_table(scp, locations)
