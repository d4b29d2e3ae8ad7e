"""What every kind of input provides, from the data folder to the packed model."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from p2a_plugin.core.records import TimedPhones
from p2a_plugin.core.schema import Schema
from p2a_plugin.formats.audio import Audio
from p2a_plugin.formats.data_folder import DataFolder

if TYPE_CHECKING:
    from p2a_plugin.core.onnx_graph import Graph


@dataclass(frozen=True)
class Source:
    """All that is known of one utterance. Its labels hold some speech, if only UNLABELLED."""

    labels: TimedPhones
    audio: Audio | None = None
    # The audio's channel, counted from 1, and the factor that brings it to a familiar level.
    channel: int | None = None
    gain: float = 1.0
    # By input: the utterance's entry in that input's table, or what the user set.
    entries: Mapping[str, Any] = field(default_factory=dict)
    # By input: a function that reads the features which stage 3 dumped, and their frames.
    dumped: Mapping[str, tuple[Callable[[], np.ndarray], slice]] = field(default_factory=dict)


class Input(Schema):
    """A kind of input. Its fields are its keys in a config, and its part of a packed model.

    Some fields are settings. The others start empty, and are learnt from the training set.
    """

    # Its name in the config's `inputs`, and among ESPnet's data names.
    name: ClassVar[str]
    # The part of a `Source` that it reads: "labels", "audio" or "entries".
    reads: ClassVar[str]
    # Whether it only adds to phones or speech, and may be left out in prediction.
    optional: ClassVar[bool] = False
    # The field that stage 4 learns, if any.
    tokens_key: ClassVar[str | None] = None

    @classmethod
    def is_asked_for(cls, config: Mapping[str, Any]) -> bool:
        return cls.name in config["inputs"]

    @property
    def stride(self) -> int:
        """The number of frames that one of its rows covers."""
        return 1

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """The names by which fine-tuning matches the columns of two models."""

    @abstractmethod
    def rows(self, source: Source, frames: slice) -> np.ndarray | None:
        """Return float32 [rows, columns] for these frames, or None if `source` lacks the input."""

    @abstractmethod
    def require(self, data: DataFolder) -> Mapping[str, Any]:
        """Refuse a set that lacks this input. Return the entries of its table, if any, by id."""

    def unlearnt(self) -> list[str]:
        """Return the keys that a trained model needs and that are still empty."""
        return [self.tokens_key] if self.tokens_key and not getattr(self, self.tokens_key) else []

    def digest(self, sources: Mapping[str, Source]) -> str:
        """Return a digest of what it reads from a set, other than the labels."""
        return ""

    def pinned(self) -> Self:
        """Return it with the present version of whatever it loads from elsewhere."""
        return self

    def portable(self) -> Self:
        """Return it without paths of this machine, for a packed model."""
        return self

    @property
    def dump_files(self) -> list[Path]:
        """Stage 3's files within a set's dump, all in one folder. ESPnet reads the first."""
        return []

    def dump(self, sources: Mapping[str, Source], file: Path, jobs: int | None) -> None:
        """Write the first of `dump_files`, and any others beside it."""

    @property
    def tokens_file(self) -> Path:
        """Stage 4's file, within dump/token_list."""
        return Path(self.name, "tokens.txt")

    def make_tokens(self, train: Sequence[Source]) -> bytes:
        """Return the content of `tokens_file`."""
        raise NotImplementedError

    def with_tokens(self, content: bytes) -> Self:
        """Return it with what `make_tokens` learnt."""
        assert self.tokens_key
        return self.replace(**{self.tokens_key: content.decode().split()})

    def to_onnx(self, graph: "Graph") -> str:
        """Add the graph's inputs, and the nodes that compute `rows` from them."""
        return graph.input(self.name, graph.FLOAT, ["rows", len(self.columns)])

    def replace(self, **fields: Any) -> Self:
        return type(self)(**dict(self) | fields)
