"""NDI Wave `.tsv` files."""

from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_text
from p2a_plugin.core.records import Track
from p2a_plugin.formats.table import numbers

# Time comes first. A sensor has an id, a status, x, y, z and a quaternion.
_LEADING, _A_SENSOR, _X = 3, 9, 2
# NDI's software writes -3.7e28 for a missing value, where it writes anything.
_NO_VALUE = 1e20


def read_wave(path: Path) -> Track:
    """Channels `1_x`, `1_y`, `1_z`, `2_x` and so on in mm, numbered in the order of the columns."""
    lines = enumerate(read_text(path).replace('"', "").splitlines(), 1)
    rows = [(line, text.split("\t")) for line, text in lines if text.strip()]
    # Titles may stand above the header.
    filled = (sum(map(bool, row)) for _, row in rows)
    header = next((n for n, count in enumerate(filled) if count >= _LEADING + _A_SENSOR), None)
    if header is None or header == len(rows) - 1:
        raise UserError(f"{path}: expected NDI Wave's header, then rows of tab-separated cells.")
    names, rows = rows[header][1], rows[header + 1 :]
    while names and not names[-1].strip():
        names.pop()
    sensors, extra = divmod(len(names) - _LEADING, _A_SENSOR)
    if extra or sensors < 1:
        raise UserError(f"{path}: {len(names)} columns are not 3, then 9 for each sensor.")

    starts = range(_LEADING + _X, len(names), _A_SENSOR)
    columns = [0, *(start + axis for start in starts for axis in range(3))]
    places = [str(n + 1) for n in range(len(names))]
    values = np.array([numbers(row, places, columns, len(names), path, n) for n, row in rows])
    values[np.abs(values) > _NO_VALUE] = np.nan
    return Track.of_sensors(path, values[:, 0], values[:, 1:].reshape(len(values), sensors, 3))
