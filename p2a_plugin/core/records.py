"""What readers and models return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError

type Seconds = float

FRAME_RATE = 200
SILENCE = "sil"
# The one phone of an utterance that has no labels, all of which counts as speech.
UNLABELLED = "<unlabelled>"
LONGEST_UTTERANCE: Seconds = 7200.0
# A position farther from the origin is in another unit, or a marker for a drop-out.
FARTHEST_MM = 1000


@dataclass(frozen=True)
class Track:
    """Named channels over time, as one file holds them."""

    source: Path
    times: np.ndarray  # [samples] seconds
    values: np.ndarray  # [samples, channels], NaN where missing
    channels: tuple[str, ...]
    # Other names of the sensors, each with the name that the channels use.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # What was taken off the file's own times, to bring them in step with audio and labels.
    delay: Seconds = 0.0
    # Sentences for the user about how the file was read.
    notes: tuple[str, ...] = ()

    @classmethod
    def of_sensors(
        cls, source: Path, times: np.ndarray, positions: np.ndarray, names: Sequence[str] = ()
    ) -> "Track":
        """Make a track of positions [samples, sensors, 2 or 3]. Unnamed sensors count from 1."""
        names = names or [str(number) for number in range(1, positions.shape[1] + 1)]
        channels = (f"{name}_{axis}" for name in names for axis in "xyz"[: positions.shape[2]])
        return cls(source, times, positions.reshape(len(positions), -1), tuple(channels))

    def sensors(self, names: Sequence[str], axes: Sequence[str] = "xyz") -> np.ndarray:
        """Return [samples, sensors, axes] for sensors given by name or by alias."""
        names = [self.aliases.get(name, name) for name in names]
        values = self.select([f"{name}_{axis}" for name in names for axis in axes]).values
        return values.reshape(len(values), len(names), len(axes))

    def select(self, names: Sequence[str]) -> "Track":
        columns = column_numbers(self.channels, names, self.source)
        return replace(self, values=self.values[:, columns], channels=tuple(names))


@dataclass(frozen=True)
class Segment:
    start: Seconds
    end: Seconds
    phone: str


@dataclass(frozen=True)
class TimedPhones:
    """Phones end to end from time 0, each lasting a whole number of frames."""

    phones: tuple[str, ...]
    durations: tuple[int, ...]

    @classmethod
    def unlabelled(cls, frame_count: int) -> "TimedPhones":
        return cls((UNLABELLED,), (frame_count,))

    @property
    def frame_count(self) -> int:
        return sum(self.durations)

    @cached_property
    def edges(self) -> list[int]:
        """Each phone's first frame, and then the frame count."""
        return [0, *accumulate(self.durations)]


@dataclass(frozen=True)
class Utterance:
    """Frame k of both streams is the instant k / FRAME_RATE seconds."""

    name: str
    ema: np.ndarray  # [frames, channels] mm, NaN where a coil dropped out
    labels: TimedPhones
    speaker: str = ""
    # Where frame 0 lies on the clock of the utterance's own EMA file.
    start: Seconds = 0.0


@dataclass(frozen=True)
class Prediction[Matrix]:
    """Every matrix is [frames, channels]."""

    ema: Matrix
    std: Matrix | None = None
    # Other trajectories from the same model, which stage 8 scores beside `ema`.
    variants: dict[str, Matrix] = field(default_factory=dict)


def coil_of(channel: str) -> str:
    return channel.rpartition("_")[0]


def column_numbers(channels: Sequence[str], wanted: Sequence[str], source: Path) -> list[int]:
    """Return the column of each wanted channel, or refuse one that is absent or ambiguous."""
    for name in wanted:
        if name not in channels:
            raise UserError(f"{source}: no channel {name}. It has: {', '.join(channels)}.")
        if channels.count(name) > 1:
            raise UserError(f"{source}: more than one channel is named {name}.")
    return [channels.index(name) for name in wanted]
