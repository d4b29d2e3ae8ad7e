"""Inputs that are one label an utterance, such as its condition or its speaker."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.kaldi import write_table
from p2a_plugin.inputs.base import Input, Source

if TYPE_CHECKING:
    from p2a_plugin.core.onnx_graph import Graph


class LabelInput(Input):
    """A subclass gives `require`, and declares the list of labels as its field `tokens_key`.

    Each frame gets the label as a one-hot row. Without a known label it gets an equal mix of all.
    """

    reads, optional = "entries", True

    @property
    @abstractmethod
    def labels(self) -> list[str]: ...

    @property
    def columns(self) -> list[str]:
        return [f"{self.name} {label}" for label in self.labels]

    def check(self, label: str) -> None:
        """Refuse a label that a user sets and the model has not learnt."""
        if label not in self.labels:
            raise UserError(
                f"The model has no {self.name} {label!r}, only {', '.join(self.labels)}."
            )

    def rows(self, source: Source, frames: slice) -> np.ndarray:
        row = np.equal(self.labels, source.entries.get(self.name, ""))
        row = row if row.any() else np.full(len(row), 1 / len(row))
        return np.tile(row.astype(np.float32), (frames.stop - frames.start, 1))

    def digest(self, sources: Mapping[str, Source]) -> str:
        return hashlib.sha256(repr(self._table(sources)).encode()).hexdigest()

    @property
    def dump_files(self) -> list[Path]:
        return [Path(self.name, "labels")]

    def dump(self, sources: Mapping[str, Source], file: Path, jobs: int | None) -> None:
        write_table(file, self._table(sources))

    def make_tokens(self, train: Sequence[Source]) -> bytes:
        labels = sorted({source.entries[self.name] for source in train})
        return "".join(f"{label}\n" for label in labels).encode()

    def to_onnx(self, graph: "Graph") -> str:
        return graph.input(self.name, graph.FLOAT, ["frames", len(self.labels)])

    def _table(self, sources: Mapping[str, Source]) -> dict[str, str]:
        return {name: source.entries[self.name] for name, source in sources.items()}
