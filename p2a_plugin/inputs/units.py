"""Frequent runs of phones, as SentencePiece finds them. A phone is one character to it."""

import base64
import io
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field

from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.phones import PhoneInput
from p2a_plugin.phonetics.timed_phones import Vocabulary, speech_span

if TYPE_CHECKING:
    from p2a_plugin.core.onnx_graph import Graph

# These letters are of one script, which SentencePiece neither splits nor normalises.
_FIRST_LETTER = 0x4E00
_LONGEST_UNIT = 4


class Units(PhoneInput):
    name, tokens_key = "units", "unit_model"

    unit_count: int = Field(50, gt=0, le=10_000, description="How many runs of phones to find")
    unit_model: str | None = Field(None, description="Stage 4's file; once saved, its content")

    @classmethod
    def is_asked_for(cls, config: Mapping[str, Any]) -> bool:
        return "phones" in config["inputs"] and "units" in str(config.get("phone_inputs"))

    @property
    def tokens_file(self) -> Path:
        return Path(f"units{self.unit_count}", "units.model")

    def make_tokens(self, train: Sequence[Source]) -> bytes:
        """Train a model of each phone alone, and of up to `unit_count` longer units."""
        from sentencepiece import SentencePieceTrainer

        labels = [speech_span(source.labels)[0] for source in train]
        vocabulary, model = Vocabulary.of(labels), io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=(_text(vocabulary.numbers(spoken.phones)) for spoken in labels),
            model_writer=model,
            model_type="bpe",
            vocab_size=1 + len(vocabulary.tokens) + self.unit_count,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            max_sentencepiece_length=_LONGEST_UNIT,
            max_sentence_length=10**6,
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
        return model.getvalue()

    def with_tokens(self, content: bytes) -> Self:
        return self.replace(unit_model=base64.b64encode(content).decode())

    @cached_property
    def pieces(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=base64.b64decode(self.unit_model or ""))

    @cached_property
    def columns(self) -> list[str]:
        pieces, tokens = map(self.pieces.id_to_piece, range(1, len(self.pieces))), self.token_list
        runs = ([tokens[ord(letter) - _FIRST_LETTER] for letter in piece] for piece in pieces)
        return ["unit unknown", *(f"unit {' '.join(run)}" for run in runs)]

    def numbers(self, phones: Sequence[str]) -> list[int]:
        """Return the number of the unit that each phone belongs to."""
        pieces = self.pieces.encode(_text(self.vocabulary.numbers(phones)), out_type=str)
        return [self.pieces.piece_to_id(piece) for piece in pieces for _ in piece]

    def rows(self, source: Source, frames: slice) -> np.ndarray | None:
        if (labels := self.labels(source, frames)) is None:
            return None
        one_hot = np.eye(len(self.columns), dtype=np.float32)[self.numbers(labels.phones)]
        return one_hot.repeat(labels.durations, 0)

    def to_onnx(self, graph: "Graph") -> str:
        numbers = self.onnx_by_frame(graph, graph.input(self.name, graph.INT64, ["n"]))
        return graph("OneHot", numbers, len(self.columns), [0.0, 1.0])


def _text(numbers: np.ndarray) -> str:
    return "".join(chr(_FIRST_LETTER + number) for number in numbers)
