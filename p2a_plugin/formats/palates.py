"""A data folder's palate traces: lines of `speaker x y x y ...`, in mm from front to back."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.kaldi import read_optional_table, write_table

PALATE_TABLE = "palates"


def read_palates(folder: Path) -> dict[str, np.ndarray]:
    """Return [points, 2] mm for each speaker who has a trace, with x back and y up."""
    traces = {}
    for speaker, text in read_optional_table(file := folder / PALATE_TABLE).items():
        try:
            trace = np.array(text.split(), float).reshape(-1, 2)
        except ValueError:
            trace = np.empty((0, 2))
        if len(trace) < 2 or not np.isfinite(trace).all() or (np.diff(trace[:, 0]) < 0).any():
            raise UserError(f"{file}: {speaker} needs two or more pairs `x y`, from front to back.")
        traces[speaker] = trace
    return traces


def write_palates(folder: Path, traces: Mapping[str, np.ndarray]) -> None:
    lines = {name: " ".join(f"{mm:g}" for mm in traces[name].flat) for name in sorted(traces)}
    write_table(folder / PALATE_TABLE, lines)
