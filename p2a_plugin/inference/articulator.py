"""A trained model for Python programs and for the `p2a` commands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE, Segment, TimedPhones
from p2a_plugin.inference.predict import predict
from p2a_plugin.inference.pronounce import pronounce
from p2a_plugin.inference.text_timing import time_phones
from p2a_plugin.inference.user_input import GivenAudio, GivenPhones, Reader, is_one
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.phones import Phones
from p2a_plugin.models.locate import locate
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.phonetics.measures import Anatomy, constrictions, velocities

_LONGEST_TEXT = 20_000


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Positions in mm at 200 Hz. x grows toward the back of the mouth, and y upward."""

    channels: tuple[str, ...]
    mm: np.ndarray  # [frames, channels]
    # A TMDN's standard deviation of each position, else None.
    std: np.ndarray | None
    labels: TimedPhones
    anatomy: Anatomy

    @property
    def times(self) -> np.ndarray:
        """[frames] seconds on the input's own clock."""
        return np.arange(len(self.mm)) / FRAME_RATE

    def __getitem__(self, channel: str) -> np.ndarray:
        if channel not in self.channels:
            raise KeyError(f"no channel {channel!r} among {', '.join(self.channels)}")
        return self.mm[:, self.channels.index(channel)]

    def measures(self) -> dict[str, np.ndarray]:
        """[frames] by name: the lips and distances from the palate in mm, velocities in mm/s."""
        shapes = constrictions(self.channels, self.mm, self.anatomy)
        return shapes | velocities(self.channels, self.mm)


class Articulator:
    def __init__(self, model: TrainedModel, name: object) -> None:
        assert model.speaker is not None
        self.model, self.speaker, self.name = model, model.speaker, name

    @classmethod
    def from_pretrained(
        cls, source: str | Path, device: str = "cpu", network: str | type | None = None
    ) -> "Articulator":
        """Load stage 9's zip, a folder that holds it or its files, a URL or a Hub id.

        A model of a user's own class loads only if `network` is that class, or its name.
        """
        model = TrainedModel.from_packed(locate(source), network)
        try:
            model.network.to(device)
        except (RuntimeError, AssertionError) as error:
            raise UserError(f"Cannot use the device {device!r}: {error}") from None
        return cls(model, source)

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.model.spec.channels)

    @property
    def phones(self) -> tuple[str, ...]:
        """The phones that the model has learnt. A model from audio has none."""
        phones = self.model.spec.input(Phones)
        return tuple(phones.token_list[1:] if phones else ())

    @property
    def simulated(self) -> bool:
        return self.model.spec.targets.simulated

    def __call__(
        self,
        phones: GivenPhones | Sequence[GivenPhones | None] | None = None,
        audio: GivenAudio | Sequence[GivenAudio | None] | None = None,
        *,
        tier: str | None = None,
        channel: int | None = None,
        unknown_phones: str = "error",
    ) -> Any:
        """`Trajectories` for one utterance, or a list of them for lists of inputs.

        Args:
            phones: a label file, or (start, end, phone) triples in seconds.
            audio: an audio file, or (samples, rate).
            tier: of a TextGrid.
            channel: of the audio, counted from 1.
            unknown_phones: "average" predicts a phone that the model has not learnt.
        """
        reader = Reader(self.model, self.name, tier, channel, unknown_phones)
        given: list[Any] = [phones, audio]
        if all(each is None or is_one(each) for each in given):
            return self.predict([reader.source(*given)])[0]
        counts = {-1 if is_one(each) else len(each) for each in given if each is not None}
        if len(counts) > 1:
            raise UserError("Give as many audio inputs as phone inputs, with None for a gap.")
        lists = [[None] * max(counts) if each is None else each for each in given]
        return self.predict([reader.source(*pair) for pair in zip(*lists, strict=True)])

    def predict(self, sources: Sequence[Source]) -> list[Trajectories]:
        return [
            Trajectories(self.channels, each.ema, each.std, source.labels, self.speaker.anatomy)
            for source, each in zip(sources, predict(self.model, sources), strict=True)
        ]

    def timed_phones(self, text: str, rate: float = 1.0) -> list[Segment]:
        """English text as this model's phones, timed as its speaker would, `rate` times as fast."""
        if not (self.phones and self.speaker.durations):
            raise UserError(f"{self.name} takes audio. Text needs a model from phones.")
        if len(text) > _LONGEST_TEXT:
            raise UserError(f"The text has {len(text)} characters. The limit is {_LONGEST_TEXT}.")
        named = self.model.spec.as_config().get("phone_set")
        return time_phones(pronounce(text, self.phones, named), self.speaker.durations, rate)

    def say(self, text: str, rate: float = 1.0) -> Trajectories:
        return self(self.timed_phones(text, rate))
