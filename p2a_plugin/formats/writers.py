"""Trajectories and phones as files. Every matrix is [frames, columns] at FRAME_RATE from 0 s."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from p2a_plugin.core.files import replacing, write_text
from p2a_plugin.core.records import FRAME_RATE, SILENCE, TimedPhones

_ROWS_AT_ONCE = 10_000


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""

    def cell(value: object) -> object:
        return (
            f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
        )

    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()


def write_csv(path: Path, names: Sequence[str], values: np.ndarray) -> None:
    row, table = ",".join(["%.3f"] * (len(names) + 1)) + "\n", _with_times(values)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        stream.write(csv_text([["time", *names]]))
        for start in range(0, len(table), _ROWS_AT_ONCE):
            rows = table[start : start + _ROWS_AT_ONCE]
            stream.write(row * len(rows) % tuple(rows.ravel().tolist()))


def write_npy(path: Path, _names: Sequence[str], values: np.ndarray) -> None:
    with replacing(path) as scratch, scratch.open("wb") as stream:
        np.save(stream, values.astype(np.float32))


def write_est(path: Path, names: Sequence[str], values: np.ndarray) -> None:
    """A binary Edinburgh Speech Tools track."""
    header = ["EST_File Track", "DataType binary", "ByteOrder 01", f"NumFrames {len(values)}"]
    header += [f"NumChannels {len(names)}", "EqualSpace 1", "BreaksPresent true"]
    header += [f"Channel_{number} {name}" for number, name in enumerate(names)]
    rows = np.insert(_with_times(values), 1, 1, axis=1).astype("<f4")
    with replacing(path) as scratch:
        scratch.write_bytes("\n".join([*header, "EST_Header_End\n"]).encode() + rows.tobytes())


def write_praat(path: Path, _names: Sequence[str], values: np.ndarray) -> None:
    """A binary Praat Sound with one channel a column, which keeps the values unscaled."""
    frames, columns = values.shape
    times = np.array([(0, frames / FRAME_RATE, frames, 1 / FRAME_RATE, 0)], ">f8,>f8,>i4,>f8,>f8")
    rows = np.array([(1, columns, columns, 1, 1)], times.dtype)
    parts = times, rows, np.ascontiguousarray(values.T, ">f8")
    with replacing(path) as scratch:
        scratch.write_bytes(b"ooBinaryFile\x07Sound 2" + b"".join(n.tobytes() for n in parts))


def write_textgrid(path: Path, labels: TimedPhones) -> None:
    edges = [edge / FRAME_RATE for edge in labels.edges]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, edges[-1]]
    lines += ["<exists>", 1, '"IntervalTier"', '"phones"', 0, edges[-1], len(labels.phones)]
    for start, end, phone in zip(edges, edges[1:], labels.phones, strict=False):
        lines += [start, end, '"' + ("" if phone == SILENCE else phone.replace('"', '""')) + '"']
    write_text(path, "".join(f"{line}\n" for line in lines))


def _with_times(values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.arange(len(values)) / FRAME_RATE, values])


# Each format's suffix and writer.
WRITERS: dict[str, tuple[str, Callable[[Path, Sequence[str], np.ndarray], None]]] = {
    "csv": (".csv", write_csv),
    "npy": (".npy", write_npy),
    "est": (".ema", write_est),
    "praat": (".Sound", write_praat),
}
