"""Edinburgh Speech Tools track files, binary and text."""

import re
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Track

_HEADER_END = re.compile(rb"^EST_Header_End[ \t\r]*\n", re.MULTILINE)


def read_est(path: Path) -> Track:
    """Values stay in the file's own unit. Frames flagged as breaks are NaN."""
    content = path.read_bytes()
    header_end = _HEADER_END.search(content)
    if header_end is None or content.split(maxsplit=2)[:2] != [b"EST_File", b"Track"]:
        raise UserError(f"{path}: not an EST track: no `EST_File Track ... EST_Header_End` header.")
    lines = content[: header_end.start()].decode("latin-1").splitlines()
    header = {words[0]: " ".join(words[1:]) for words in map(str.split, lines) if words}
    frames, channels = (_count(header, key, path) for key in ("NumFrames", "NumChannels"))
    leading = 2 if "BreaksPresent" in header else 1

    body = content[header_end.end() :]
    if header.get("DataType") == "binary":
        byte_order = "<" if header.get("ByteOrder", "01") == "01" else ">"
        rows = _binary_rows(body, frames, leading + channels, byte_order, path)
    else:
        rows = _text_rows(body, frames, leading + channels, path)
    values = rows[:, leading:]
    if leading == 2:
        values[rows[:, 1] == 0] = np.nan
    names = tuple(header.get(f"Channel_{number}", f"track{number}") for number in range(channels))
    return Track(path, rows[:, 0], values, names)


def _count(header: dict[str, str], key: str, path: Path) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,11}", header.get(key, "")):
        raise UserError(f"{path}: {key} must be a positive number, not {header.get(key)!r}.")
    return int(header[key])


def _binary_rows(body: bytes, frames: int, width: int, byte_order: str, path: Path) -> np.ndarray:
    _check_length(len(body) // (4 * width), frames, path)
    with np.errstate(invalid="ignore"):  # a signalling NaN is a drop-out like any other
        numbers = np.frombuffer(body, f"{byte_order}f4", frames * width).astype(np.float64)
    return numbers.reshape(frames, width)


def _text_rows(body: bytes, frames: int, width: int, path: Path) -> np.ndarray:
    # Auxiliary string columns may follow the numbers.
    rows = [words[:width] for words in map(bytes.split, body.splitlines()) if words]
    _check_length(sum(len(row) == width for row in rows), frames, path)
    try:
        return np.array(rows, dtype=np.float64)
    except ValueError as error:
        raise UserError(f"{path}: every row must hold {width} numbers: {error}") from None


def _check_length(held: int, promised: int, path: Path) -> None:
    if held != promised:
        raise UserError(f"{path}: the header promises {promised} frames but the file holds {held}.")
