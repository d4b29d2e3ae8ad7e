"""Inputs that are a matrix of features, which stage 3 dumps and stage 5 takes statistics of."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import model_validator

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.progress import progress
from p2a_plugin.core.threads import in_threads
from p2a_plugin.formats.kaldi import write_matrices
from p2a_plugin.inputs.base import Input, Source
from p2a_plugin.phonetics.timed_phones import speech_span

if TYPE_CHECKING:
    from p2a_plugin.core.onnx_graph import Graph


class FeatureInput(Input):
    """A subclass extracts the features, and declares the fields `<name>_mean` and `<name>_std`."""

    @abstractmethod
    def extract(self, source: Source, frames: slice) -> np.ndarray | None:
        """Return float32 [rows, width] for these frames, or None if `source` lacks the input."""

    @property
    def folder_name(self) -> str:
        """A name that differs whenever the features would."""
        return self.name

    @property
    def has_context(self) -> bool:
        """Whether each row already holds a window of neighbouring frames."""
        return False

    def is_compact(self, sources: Mapping[str, Source]) -> bool:
        """Return whether this set's dump keeps one byte a value. Only training reads that."""
        return False

    def threads(self, jobs: int | None) -> int | None:
        """Return how many utterances to extract at once, on `jobs` cores."""
        return jobs

    @cached_property
    def normaliser(self) -> Normaliser:
        statistics = (getattr(self, f"{self.name}_{key}") for key in ("mean", "std"))
        return Normaliser(*(np.array(values, np.float32) for values in statistics))

    @model_validator(mode="after")
    def _check_statistics(self) -> Self:
        if len(self.normaliser.mean) != len(self.normaliser.std):
            raise ValueError(f"{self.name}_mean and {self.name}_std differ in length")
        return self

    @property
    def columns(self) -> list[str]:
        return [f"{self.name} {number}" for number in range(len(self.normaliser.mean))]

    def unlearnt(self) -> list[str]:
        return [] if self.columns else [f"{self.name}_mean"]

    def features(self, source: Source, frames: slice) -> np.ndarray | None:
        read, dumped = source.dumped.get(self.name, (None, None))
        return read() if read and frames == dumped else self.extract(source, frames)

    def rows(self, source: Source, frames: slice) -> np.ndarray | None:
        if (features := self.features(source, frames)) is None:
            return None
        expected = -(-(frames.stop - frames.start) // self.stride), len(self.normaliser.mean)
        if features.shape != expected:
            raise UserError(f"{self.name} has the shape {features.shape}, and needs {expected}.")
        return self.normaliser.normalise(features)

    @property
    def dump_files(self) -> list[Path]:
        return [Path(self.folder_name, name) for name in ("feats.scp", "feats.ark")]

    def dump(self, sources: Mapping[str, Source], file: Path, jobs: int | None) -> None:
        def of_speech(source: Source) -> np.ndarray:
            features = self.features(source, speech_span(source.labels)[1])
            assert features is not None  # `require` has seen to that
            return features

        matrices = in_threads(of_speech, sources.values(), self.threads(jobs))
        shown = progress(matrices, self.name, len(sources))
        write_matrices(file, zip(sources, shown, strict=True), self.is_compact(sources))

    def to_onnx(self, graph: "Graph") -> str:
        centred = graph("Sub", super().to_onnx(graph), self.normaliser.mean)
        return graph("Div", centred, self.normaliser.scale)
