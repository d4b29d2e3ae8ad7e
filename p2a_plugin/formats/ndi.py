"""NDI Wave `.tsv` files, in both of their layouts."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_text
from p2a_plugin.core.records import Track
from p2a_plugin.formats.table import numbers

QUATERNION = "q0", "qx", "qy", "qz"
# In one layout, each sensor's name is followed by these titles.
_TITLES = ["frame", "state", *QUATERNION, "tx", "ty", "tz"]
# In the other, three columns lead, and a sensor has an id, a status, x, y, z and a quaternion.
_LEADING, _COLUMNS_A_SENSOR = 3, 9
# NDI's software writes -3.7e28 for a missing value, where it writes anything.
_NO_VALUE = 1e20


@dataclass(frozen=True)
class _Sensor:
    name: str
    # The numbers of the state's column, and of the first of the position and the quaternion.
    state: int
    position: int
    quaternion: int


def read_wave(path: Path) -> Track:
    """Read channels `1_x`, `1_y`, `1_z`, `2_x` and so on, in mm and in the order of the columns.

    The header's names are aliases of the numbers. A six-degree sensor also has its quaternion, as
    `1_q0`, `1_qx`, `1_qy` and `1_qz`. A sample whose state is a word other than OK is NaN.
    """
    lines = enumerate(read_text(path).replace('"', "").splitlines(), 1)
    rows = [(line, text.split("\t")) for line, text in lines if text.strip()]
    # Titles may stand above the header.
    filled = (sum(map(bool, row)) for _, row in rows)
    header = next((place for place, count in enumerate(filled) if count > len(_TITLES) + 1), None)
    if header is None or header == len(rows) - 1:
        raise UserError(f"{path}: expected NDI Wave's header, then rows of tab-separated cells.")
    titles, rows = [title.strip().lower() for title in rows[header][1]], rows[header + 1 :]
    while titles and not titles[-1]:
        titles.pop()
    sensors = _sensors(titles, path)

    columns = [0]
    for sensor in sensors:
        columns += [*range(sensor.position, sensor.position + 3)]
        columns += [*range(sensor.quaternion, sensor.quaternion + 4)]
    places = [str(column + 1) for column in range(len(titles))]
    table = np.array([numbers(row, places, columns, len(titles), path, line) for line, row in rows])
    table[np.abs(table) > _NO_VALUE] = np.nan
    poses = table[:, 1:].reshape(len(table), len(sensors), -1)
    poses[np.array([[_is_lost(row[sensor.state]) for sensor in sensors] for _, row in rows])] = (
        np.nan
    )

    track = Track.of_sensors(path, table[:, 0], poses[..., :3])
    # A five-degree sensor cannot tell its roll, and writes 0 for Qz.
    six_degree = np.flatnonzero((np.abs(poses[..., -1]) > 0).any(0))
    names = [sensor.name for sensor in sensors]
    return replace(
        track,
        values=np.hstack([track.values, poses[:, six_degree, 3:].reshape(len(table), -1)]),
        channels=(
            *track.channels,
            *(f"{number + 1}_{part}" for number in six_degree for part in QUATERNION),
        ),
        aliases={
            name: str(number)
            for number, name in enumerate(names, 1)
            if names.count(name) == 1 and not name.isdecimal()
        },
    )


def _is_lost(state: str) -> bool:
    return state.strip().lower() != "ok" and any(map(str.isalpha, state))


def _sensors(titles: list[str], path: Path) -> list[_Sensor]:
    if "tx" in titles and "frame" in titles:
        starts = [column for column, title in enumerate(titles) if title == "frame"]
        whole = all(titles[start : start + len(_TITLES)] == _TITLES for start in starts)
        if not whole or len(starts) != titles.count("tx"):
            raise UserError(f"{path}: each sensor needs the columns {' '.join(_TITLES).title()}.")
        return [_Sensor(titles[start - 1], start + 1, start + 6, start + 2) for start in starts]
    starts = [*range(_LEADING, len(titles), _COLUMNS_A_SENSOR)]
    if (len(titles) - _LEADING) % _COLUMNS_A_SENSOR or not all(
        "x" in titles[start + 2] and "q" not in titles[start + 2] for start in starts
    ):
        raise UserError(
            f"{path}: its header fits neither of NDI Wave's layouts: 3 columns and then an id, "
            "a status, X, Y, Z and a quaternion for each sensor, or a time and then a name and "
            f"{' '.join(_TITLES).title()} for each."
        )
    return [
        _Sensor(re.sub(r"[ _]*id$", "", titles[start]), start + 1, start + 2, start + 5)
        for start in starts
    ]
