"""A trained model for Python programs and for the `p2a` commands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE, Segment, TimedPhones
from p2a_plugin.inference.given_audio import Array, GivenAudio, unpadded
from p2a_plugin.inference.predict import predict
from p2a_plugin.inference.pronounce import pronounce
from p2a_plugin.inference.text_timing import time_phones
from p2a_plugin.inference.user_input import GivenPhones, Reader, is_one
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.condition import Condition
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
        """Return [frames] by name: lip and palate distances in mm, and velocities in mm/s."""
        shapes = constrictions(self.channels, self.mm, self.anatomy)
        return shapes | velocities(self.channels, self.mm)


class Articulator:
    def __init__(self, model: TrainedModel, name: object, speaker: str | None = None) -> None:
        """`speaker` is the one whose mouth a call gives unless it names another."""
        assert model.speakers is not None
        self.model, self.name, self.speaker, self._facts = model, name, speaker, model.speakers
        self._facts.mouth(speaker, name)

    @classmethod
    def from_pretrained(
        cls,
        source: str | Path,
        device: str = "cpu",
        network: str | type | None = None,
        speaker: str | None = None,
    ) -> "Articulator":
        """Load stage 9's zip, a folder that holds it or its files, a URL or a Hub id.

        A model of a user's own class loads only if `network` is that class, or its name.
        """
        model = TrainedModel.from_packed(locate(source), network)
        try:
            model.network.to(device)
        except (RuntimeError, AssertionError) as error:
            raise UserError(f"Cannot use the device {device!r}: {error}") from None
        return cls(model, source, speaker)

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.model.channels_of(self.speaker))

    @property
    def speakers(self) -> tuple[str, ...]:
        return tuple(self._facts.speakers)

    @property
    def conditions(self) -> tuple[str, ...]:
        """The conditions that the model has learnt, if it takes one."""
        condition = self.model.spec.input(Condition)
        return tuple(condition.labels if condition else ())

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
        phones: GivenPhones | GivenAudio | Sequence[GivenPhones | GivenAudio | None] | None = None,
        audio: GivenAudio | Sequence[GivenAudio | None] | None = None,
        *,
        lengths: Array | Sequence[int] | None = None,
        tier: str | None = None,
        channel: int | None = None,
        unknown_phones: str = "error",
        speaker: str | None = None,
        **labels: str | None,
    ) -> Any:
        """Predict `Trajectories` for one utterance, or a list of them for lists of inputs.

        Args:
            phones: a label file, or (start, end, phone) triples in seconds. Audio that comes
                without phones may also be given here.
            audio: an audio or video file, (samples, rate), or a dict of `array` and
                `sampling_rate`. Samples are [samples], [channels, samples] or [samples, channels].
            lengths: each utterance's number of samples, if the audio is a padded batch of
                [utterances, samples] or [utterances, channels, samples].
            tier: of a TextGrid.
            channel: of the audio, counted from 1.
            unknown_phones: "average" predicts a phone that the model has not learnt.
            speaker: one of `speakers`, whose mouth is wanted in place of the average one.
            labels: the value of an input of one label, such as `condition`.
        """
        reader = self.reader(tier, channel, unknown_phones, speaker=speaker, **labels)
        given: list[Any] = [phones, audio]
        if lengths is not None:
            place = 0 if audio is None else 1
            given[place] = unpadded(given[place], lengths)
        if all(part is None or is_one(part) for part in given):
            return self.predict([reader.source(*given)], speaker)[0]
        counts = {-1 if is_one(part) else len(part) for part in given if part is not None}
        if len(counts) > 1:
            raise UserError("Give as many audio inputs as phone inputs, with None for a gap.")
        lists = [[None] * max(counts) if part is None else part for part in given]
        return self.predict([reader.source(*pair) for pair in zip(*lists, strict=True)], speaker)

    def reader(
        self, tier: str | None, channel: int | None, unknown_phones: str, **labels: str | None
    ) -> Reader:
        labels["speaker"] = labels.get("speaker") or self.speaker
        self._facts.mouth(labels["speaker"], self.name)
        given = {name: label for name, label in labels.items() if label is not None}
        return Reader(self.model, self.name, tier, channel, unknown_phones, given)

    def predict(self, sources: Sequence[Source], speaker: str | None = None) -> list[Trajectories]:
        speaker = speaker or self.speaker
        channels, anatomy = (
            tuple(self.model.channels_of(speaker)),
            self._facts.mouth(speaker, self.name).anatomy,
        )
        columns = [self.model.spec.channels.index(channel) for channel in channels]
        results, predictions = [], predict(self.model.as_speaker(speaker), sources)
        for source, predicted in zip(sources, predictions, strict=True):
            mm = predicted.ema[:, columns]
            std = None if predicted.std is None else predicted.std[:, columns]
            results.append(Trajectories(channels, mm, std, source.labels, anatomy))
        return results

    def timed_phones(
        self, text: str, rate: float = 1.0, speaker: str | None = None
    ) -> list[Segment]:
        """Return English text as this model's phones, `rate` times as fast as its speaker's."""
        durations = self._facts.mouth(speaker or self.speaker, self.name).durations
        if not (self.phones and durations):
            raise UserError(f"{self.name} takes audio. Text needs a model from phones.")
        if len(text) > _LONGEST_TEXT:
            raise UserError(f"The text has {len(text)} characters. The limit is {_LONGEST_TEXT}.")
        named = self.model.spec.as_config().get("phone_set")
        return time_phones(pronounce(text, self.phones, named), durations, rate)

    def say(
        self, text: str, rate: float = 1.0, speaker: str | None = None, **labels: Any
    ) -> Trajectories:
        return self(self.timed_phones(text, rate, speaker), speaker=speaker, **labels)
