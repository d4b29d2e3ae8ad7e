"""Carstens AG500 and AG501 `.pos` files."""

import re
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Track

# x, y, z, two angles, the fit's residual, and one spare.
_VALUES_A_SENSOR = 7
_AG500_SENSORS, _AG500_RATE = 12, 200
_MARK = b"AG50x"
_OPENING = re.compile(rb"AG50xDATA_V00[23]\s+(\d{8})\s")


def read_pos(path: Path) -> Track:
    """Channels `1_x`, `1_y`, `1_z`, `2_x` and so on, in mm. A sensor at exactly 0 is missing."""
    content = path.read_bytes()
    start, sensors, rate = 0, _AG500_SENSORS, float(_AG500_RATE)
    if content.startswith(_MARK):
        start, sensors, rate = _ag501_header(content, path)
    frames, extra = divmod(len(content) - start, 4 * _VALUES_A_SENSOR * sensors)
    if extra or not frames:
        raise UserError(
            f"{path}: empty or cut short: {len(content) - start} bytes are no whole number of "
            f"samples of {sensors} sensors."
        )
    numbers = np.frombuffer(content, "<f4", offset=start).reshape(frames, sensors, -1)
    with np.errstate(invalid="ignore"):  # a signalling NaN is a drop-out like any other
        positions = numbers[..., :3].astype(np.float64)
    positions[(positions == 0).all(2)] = np.nan
    return Track.of_sensors(path, np.arange(frames) / rate, positions)


def has_header(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_MARK)) == _MARK


def _ag501_header(content: bytes, path: Path) -> tuple[int, int, float]:
    """Where the data start, the number of sensors, and the rate."""
    opening = _OPENING.match(content)
    if opening is None:
        raise UserError(f"{path}: expected AG50xDATA_V002 or _V003, then the header's length.")
    length = int(opening[1])
    if length > len(content):
        raise UserError(f"{path}: the header promises {length} bytes, more than the file holds.")

    def field(key: str) -> float:
        found = re.search(rb"^%b=([1-9]\d{0,4}(\.\d+)?)\s" % key.encode(), content[:length], re.M)
        if found is None:
            raise UserError(f"{path}: the header gives no {key}.")
        return float(found[1])

    return length, int(field("NumberOfChannels")), field("SamplingFrequencyHz")
