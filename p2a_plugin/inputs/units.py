"""Frequent runs of phones, as SentencePiece finds them. A phone is one character to it."""

import io
from collections.abc import Iterable, Sequence

import numpy as np

from p2a_plugin.core.errors import UserError

# Letters of one script, which SentencePiece neither splits nor normalises.
_FIRST_LETTER = 0x4E00
_LONGEST_UNIT = 4
DEFAULT_UNIT_COUNT = 50


class Units:
    def __init__(self, model: bytes, tokens: Sequence[str]) -> None:
        from sentencepiece import SentencePieceProcessor

        self._pieces = SentencePieceProcessor(model_proto=model)
        self.names = ["unknown"] + [
            " ".join(tokens[ord(letter) - _FIRST_LETTER] for letter in self._pieces.id_to_piece(n))
            for n in range(1, len(self._pieces))
        ]

    def of(self, numbers: np.ndarray) -> list[int]:
        """The unit that each phone belongs to, from the phones' token numbers."""
        pieces = self._pieces.encode(_text(numbers), out_type=str)
        return [self._pieces.piece_to_id(piece) for piece in pieces for _ in piece]


def train_units(utterances: Iterable[np.ndarray], phone_count: int, runs: object) -> bytes:
    """A model of each phone alone and of up to `runs` longer units, from token numbers."""
    from sentencepiece import SentencePieceTrainer

    if not isinstance(runs, int) or not 0 < runs <= 10_000:
        raise UserError(f"unit_count must be a whole number from 1 to 10000, not {runs!r}.")
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=map(_text, utterances),
        model_writer=model,
        model_type="bpe",
        vocab_size=1 + phone_count + runs,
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


def _text(numbers: np.ndarray) -> str:
    return "".join(chr(_FIRST_LETTER + number) for number in numbers)
