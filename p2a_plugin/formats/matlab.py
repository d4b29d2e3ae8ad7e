"""MATLAB `.mat` files: bare matrices, and MVIEW's array of named signals."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import cached_by_file
from p2a_plugin.core.records import Segment, Track
from p2a_plugin.formats.labels import checked_segments

_MVIEW_FIELDS = {"NAME", "SRATE", "SIGNAL"}


@dataclass(frozen=True)
class Mview:
    # Channels `tt_x`, `tt_y`, `tt_z` and so on: toward the front, to the side, and up.
    track: Track
    phones: list[Segment] | None
    audio: tuple[np.ndarray, int] | None  # samples and their rate


@cached_by_file
def read_variables(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        try:
            variables = scipy.io.loadmat(stream, simplify_cells=True)
        except NotImplementedError:
            raise UserError(f"{path}: is in MATLAB's format 7.3. Save it with '-v7'.") from None
        except Exception as error:  # scipy meets damage with errors of a dozen kinds
            raise UserError(f"{path}: cut short, or not a MATLAB file: {error!r}.") from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}


@cached_by_file
def read_mview(path: Path) -> Mview | None:
    """None for a file that holds no MVIEW array."""
    if path.suffix.lower() != ".mat":
        return None
    for value in read_variables(path).values():
        signals = _structs(value)
        if signals and all(signal.keys() >= _MVIEW_FIELDS for signal in signals):
            try:
                return _mview(signals, path)
            except (ValueError, TypeError, KeyError) as error:
                raise UserError(f"{path}: not laid out as MVIEW's files are: {error}.") from None
    return None


def _structs(value: object) -> list[dict[str, Any]]:
    items: list[Any] = value if isinstance(value, list) else [value]
    return items if all(isinstance(item, dict) for item in items) else []


def _mview(signals: list[dict[str, Any]], path: Path) -> Mview:
    by_name = {str(signal["NAME"]).strip().lower(): signal for signal in signals}
    sensors = {
        name: signal
        for name, signal in by_name.items()
        if np.ndim(signal["SIGNAL"]) == 2 and signal["SIGNAL"].shape[1] >= 3
    }
    if len({(float(sensor["SRATE"]), len(sensor["SIGNAL"])) for sensor in sensors.values()}) != 1:
        raise ValueError("expected sensors of three or more columns, with one rate and one length")
    rate = float(next(iter(sensors.values()))["SRATE"])
    if not rate > 0:
        raise ValueError(f"the rate is {rate}")
    positions = np.stack([sensor["SIGNAL"][:, :3] for sensor in sensors.values()], 1).astype(float)
    track = Track.of_sensors(path, np.arange(len(positions)) / rate, positions, list(sensors))

    phones = [phone for signal in signals for phone in _structs(signal.get("PHONES"))]
    segments = [_segment(phone) for phone in phones]
    audio = by_name.get("audio")
    return Mview(
        track,
        checked_segments(segments, path) if segments else None,
        (np.asarray(audio["SIGNAL"], np.float32), int(audio["SRATE"])) if audio else None,
    )


def _segment(phone: dict[str, Any]) -> Segment:
    start, end = map(float, phone["OFFS"])
    return Segment(start, end, phone["LABEL"] if isinstance(phone["LABEL"], str) else "")
