"""Tracks as CSV: a `time` column in seconds, and one column a channel."""

import csv
import re
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_text
from p2a_plugin.core.records import Track

_DELIMITERS = ",;\t"
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_OUR_UNITS = re.compile(r"\s*[(\[](s|sec|seconds|mm)[)\]]$")


def read_csv(path: Path) -> Track:
    """Column names come out in lower case. Empty cells, NaN and NA are drop-outs."""
    lines = read_text(path).splitlines()
    try:
        header_line, delimiter, names = _find_header(lines, path)
        cells = list(csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise UserError(f"{path}: not a readable CSV file: {error}") from None

    # Unnamed columns are a spreadsheet's row numbers or padding.
    columns = [names.index("time")] + [
        column for column, name in enumerate(names) if name not in ("", "time")
    ]
    used = [
        column for column in columns if names[column] == "time" or _is_coordinate(names[column])
    ]
    rows, least = [], max(columns) + 1
    for line, row in enumerate(cells, header_line + 1):
        if not "".join(row).strip() or row[0].startswith("# "):
            continue
        rows.append(numbers(row, names, used, least, path, line))
    if not rows:
        raise UserError(f"{path}: no rows under the header.")

    table = np.full((len(rows), len(names)), np.nan)
    table[:, used] = rows
    channels = tuple(names[column] for column in columns[1:])
    return Track(path, table[:, columns[0]], table[:, columns[1:]], channels)


def is_position(channel: str) -> bool:
    return re.fullmatch(r".+_[xy]", channel) is not None


def _is_coordinate(channel: str) -> bool:
    return re.fullmatch(r".+_[xyz]", channel) is not None


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and names. Titles may stand above it."""
    for place, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line.lstrip("#")], delimiter=delimiter, skipinitialspace=True))
            names = ["_".join(_OUR_UNITS.sub("", cell.strip().lower()).split()) for cell in cells]
            if names.count("time") == 1 and any(map(_is_coordinate, names)):
                return place, delimiter, names
    raise UserError(
        f"{path}: no header with one `time` column (seconds) "
        "and `<coil>_x`, `<coil>_y` columns (mm)."
    )


def numbers(
    row: list[str], names: list[str], used: list[int], least: int, path: Path, line: int
) -> list[float]:
    """The `used` cells of a row, which must have at least `least` and none past the names."""
    if len(row) < least or "".join(row[len(names) :]).strip():
        raise UserError(f"{path}, line {line}: {len(row)} cells under {len(names)} columns.")
    try:
        return [float(row[column]) for column in used]
    except ValueError:
        return [_number(row[column], names[column], f"{path}, line {line}") for column in used]


def _number(cell: str, column: str, where: str) -> float:
    """A cell as a spreadsheet may have saved it. NaN if it is marked as missing."""
    if cell.strip().lower() in _MISSING:
        return np.nan
    try:
        # A comma can only be a decimal one: no time or position here reaches the thousands.
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise UserError(f"{where}: {cell!r} in column {column} is not a number.") from None
