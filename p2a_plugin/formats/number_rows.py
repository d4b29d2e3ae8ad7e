"""Text files with a fixed number of values in each row: `.seq`, `.txy` and palate traces."""

from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_text


def read_number_rows(path: Path, width: int, header: str = "", mark: str = "") -> np.ndarray:
    """Return [rows, width]. The first line starts with any `header`, and the rows with `mark`."""
    lines = enumerate(read_text(path).splitlines(), 1)
    filled = [(number, line.strip()) for number, line in lines if line.strip()]
    if header and not (filled and " ".join(filled.pop(0)[1].split()).startswith(header)):
        raise UserError(f"{path}: expected a first line that starts with `{header}`.")
    rows = np.empty((len(filled), width))
    for row, (number, line) in enumerate(filled):
        try:
            rows[row] = np.reshape(list(map(float, line.removeprefix(mark).split())), width)
        except ValueError:
            raise UserError(f"{path}, line {number}: expected {width} numbers: {line!r}.") from None
    if len(rows) < 2:
        raise UserError(f"{path}: fewer than two rows of numbers.")
    return rows
