"""Timed phones: each frame's phone as a one-hot row, with its phonological features and timing."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.records import UNLABELLED, TimedPhones
from p2a_plugin.core.schema import FROM_FILE
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.inputs.base import Input, Source
from p2a_plugin.phonetics.features import FEATURE_COUNT, phonological_features
from p2a_plugin.phonetics.phone_sets import PhoneSet
from p2a_plugin.phonetics.timed_phones import Vocabulary, phones_within

if TYPE_CHECKING:
    from p2a_plugin.core.onnx_graph import Graph

_TIMING = "log duration", "place in the phone", "near the start", "near the end"
# In frames: a typical phone, and how far from an utterance's start and end those are felt.
_TYPICAL_PHONE, _EDGE = 15.0, 40.0


class PhoneInput(Input):
    """The common part of the inputs that are computed from the labels."""

    reads = "labels"

    token_list: list[Annotated[str, Field(pattern=r"^\S+$")]] = Field(
        [], description="A file of phones, <unk> first", json_schema_extra=FROM_FILE
    )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.token_list)

    def require(self, data: DataFolder) -> dict[str, Any]:
        if data.unlabelled:
            raise UserError(
                f"The model takes phones, but {data.path} has no labels for "
                f"{first_few(data.unlabelled)}. Add them, or use a model from speech, such as "
                "--train_config train_audio_best."
            )
        return {}

    def labels(self, source: Source, frames: slice) -> TimedPhones | None:
        return None if UNLABELLED in source.labels.phones else phones_within(source.labels, frames)

    def onnx_by_frame(self, graph: "Graph", values: str) -> str:
        """Add the nodes that repeat each phone's value for its frames."""
        ends = graph("CumSum", graph.input("durations", graph.INT64, ["n"]), 0)
        # Each frame's phone is the number of phones that have ended by then.
        blank = graph("Expand", 0, graph("Add", graph("Gather", ends, -1), [1]))
        ones = graph("Expand", 1, graph("Shape", ends))
        ended = graph("CumSum", graph("ScatterElements", blank, ends, ones, reduction="add"), 0)
        return graph("Gather", values, graph("Slice", ended, [0], [-1]))


class Phones(PhoneInput):
    name, tokens_key = "phones", "token_list"

    phone_inputs: list[Literal["features", "timing", "units"]] = Field(
        [], description="What each frame is told beside its phone: features, timing or units"
    )
    phone_set: str | None = Field(None, description="The labels' alphabet, if the corpus names it")
    token_features: list[list[FiniteFloat]] = Field([], description="Filled in from PanPhon")

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        expected = len(self.token_list) if "features" in self.phone_inputs else 0
        if self.token_list and [*map(len, self.token_features)] != [FEATURE_COUNT] * expected:
            raise ValueError(f"token_features must give {FEATURE_COUNT} values for each token")
        return self

    @property
    def tokens_file(self) -> Path:
        return Path("tokens.txt")

    def make_tokens(self, train: Sequence[Source]) -> bytes:
        tokens = Vocabulary.of(source.labels for source in train).tokens
        return "".join(f"{token}\n" for token in tokens).encode()

    def with_tokens(self, content: bytes) -> Self:
        alphabet = PhoneSet.of(tokens := content.decode().split(), self.phone_set)
        described = tokens if "features" in self.phone_inputs else []
        features = [phonological_features(token, alphabet) for token in described]
        return self.replace(token_list=tokens, token_features=features)

    @cached_property
    def alphabet(self) -> PhoneSet:
        return PhoneSet.of(self.token_list, self.phone_set)

    @cached_property
    def columns(self) -> list[str]:
        """Phones go by their IPA, so that two corpora's columns can be matched."""
        names = [f"phone {self.alphabet.ipa(token) or token}" for token in self.token_list[1:]]
        names += [f"feature {number}" for number in range(FEATURE_COUNT) if self.token_features]
        return [*names, *_TIMING] if "timing" in self.phone_inputs else names

    @cached_property
    def table(self) -> np.ndarray:
        """Float32 [tokens, columns before timing]. An unknown phone is a mix of the known ones."""
        known = len(self.token_list) - 1
        identity = np.vstack([np.full(known, 1 / known), np.eye(known)])
        features = np.reshape(self.token_features, (known + 1, -1))
        return np.hstack([identity, features], dtype=np.float32)

    def rows(self, source: Source, frames: slice) -> np.ndarray | None:
        if (labels := self.labels(source, frames)) is None:
            return None
        numbers = self.vocabulary.numbers(labels.phones)
        rows = self.table[numbers]
        for place in np.flatnonzero(numbers == 0) if self.token_features else ():
            unknown = labels.phones[place]
            rows[place, -FEATURE_COUNT:] = phonological_features(unknown, self.alphabet)
        rows = rows.repeat(labels.durations, 0)
        if "timing" not in self.phone_inputs:
            return rows
        frame = np.arange(labels.frame_count)
        length = np.repeat(labels.durations, labels.durations)
        first = np.repeat(labels.edges[:-1], labels.durations)
        within, near = 2 * (frame - first + 0.5) / length - 1, np.exp(-frame / _EDGE)
        timing = np.column_stack([np.log(length / _TYPICAL_PHONE), within, near, near[::-1]])
        return np.hstack([rows, timing], dtype=np.float32)

    def to_onnx(self, graph: "Graph") -> str:
        numbers = self.onnx_by_frame(graph, graph.input("phones", graph.INT64, ["n"]))
        rows = graph("Gather", self.table, numbers)
        if "timing" not in self.phone_inputs:
            return rows

        def column(values: str) -> str:
            return graph("Unsqueeze", graph("Cast", values, to=graph.FLOAT), [1])

        ends = graph("CumSum", "durations", 0)
        frame = column(graph("Range", 0, graph("Gather", ends, -1), 1))
        length, end = (column(self.onnx_by_frame(graph, values)) for values in ("durations", ends))
        left = graph("Sub", graph("Sub", end, frame), 0.5)
        timing = [graph("Log", graph("Div", length, _TYPICAL_PHONE))]
        timing.append(graph("Sub", 1.0, graph("Div", graph("Mul", left, 2.0), length)))
        for distance in frame, graph("Sub", graph("ReduceMax", frame), frame):
            timing.append(graph("Exp", graph("Div", distance, -_EDGE)))
        return graph("Concat", rows, *timing, axis=1)
