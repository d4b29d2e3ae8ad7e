"""Audio files (WAV, FLAC, NIST SPHERE) as one channel at one rate."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import replacing
from p2a_plugin.core.records import FRAME_RATE, LONGEST_UTTERANCE, Seconds

# The audio libraries load on use, since predicting from phones is over before they would be.
if TYPE_CHECKING:
    import soundfile

_LONGEST_PADDING: Seconds = 0.1
SAMPLE_RATE = 16_000
AUDIO_SUFFIXES = ".wav", ".flac", ".sph"
# Two microphones on one voice agree better than this. A laryngograph or a sync pulse does not.
_SAME_SOUND = 0.9
_BLOCK_SECONDS, _MOST_CHANNELS = 60, 64


@dataclass(frozen=True)
class Samples:
    """Audio in memory, which opens as a file does."""

    wav: bytes

    @classmethod
    def of(cls, samples: np.ndarray, rate: int, source: object = "The samples") -> "Samples":
        """From [samples] or [samples, channels], as floats within ±1 or as integers, unrounded."""
        from scipy.io import wavfile

        fits = samples.ndim == 1 or samples.ndim == 2 and samples.shape[1] <= _MOST_CHANNELS
        if not (fits and 0 < rate < 10**6) or samples.dtype.char not in "Bhifd":
            shape = f"{samples.dtype} {list(samples.shape)} at {rate} Hz"
            raise UserError(
                f"{source}: audio must be [samples] or [samples, channels], not {shape}."
            )
        # libsndfile would stamp a float file with the time, and its digest would change.
        wavfile.write(stream := io.BytesIO(), rate, samples)
        return cls(stream.getvalue())

    def open(self, _mode: str) -> io.BytesIO:
        return io.BytesIO(self.wav)

    def __str__(self) -> str:
        return "The samples"


type Audio = Path | Samples


def read_audio(
    audio: Audio, channel: int | None = None, start: int = 0, stop: int | None = None
) -> np.ndarray:
    """Float64 [samples] at SAMPLE_RATE, with no shift in time.

    `channel` counts from 1. `start` and `stop` are whole seconds, so samples at any rate.
    """
    import soxr

    with _opened(audio) as file:
        rate = file.samplerate
        file.seek(min(start * rate, file.frames))
        samples = _read(file, -1 if stop is None else (stop - start) * rate, audio)
    return soxr.resample(_voice(samples, channel, audio), rate, SAMPLE_RATE)


def audio_power(audio: Audio, channel: int | None, frame_rate: int) -> np.ndarray:
    """[frames] mean squares about the mean, from each frame's instant to the next."""
    powers = []
    with _opened(audio) as file:
        rate = file.samplerate
        while len(block := _read(file, _BLOCK_SECONDS * rate, audio)):
            voice = _channel(block, channel, audio) if channel else block.mean(1)
            starts = np.arange(-(-len(block) * frame_rate // rate)) * rate // frame_rate
            counts = np.diff(starts, append=len(block)).clip(1)
            powers.append(np.add.reduceat((voice - voice.mean()) ** 2, starts) / counts)
    return np.concatenate(powers)


def audio_seconds(audio: Audio) -> Seconds:
    with _opened(audio) as file:
        return file.frames / file.samplerate


def audio_channels(audio: Audio) -> int:
    with _opened(audio) as file:
        return file.channels


def write_audio(path: Path, samples: np.ndarray, rate: int, source: Path) -> None:
    """Samples that came from `source`. The same samples give the same bytes."""
    with replacing(path) as scratch:
        scratch.write_bytes(Samples.of(samples, rate, source).wav)


@contextmanager
def _opened(audio: Audio) -> Iterator["soundfile.SoundFile"]:
    import soundfile

    try:
        with audio.open("rb") as stream, soundfile.SoundFile(stream) as file:
            if not file.frames:
                raise UserError(f"{audio}: no samples.")
            if file.frames > LONGEST_UTTERANCE * file.samplerate:
                raise UserError(f"{audio}: longer than {LONGEST_UTTERANCE:g} seconds.")
            yield file
    except soundfile.LibsndfileError as error:
        raise UserError(f"{audio}: cannot be read as audio: {error.error_string}") from None


def _read(file: "soundfile.SoundFile", count: int, audio: Audio) -> np.ndarray:
    samples = file.read(count, always_2d=True)
    if not np.isfinite(samples).all():
        raise UserError(f"{audio}: holds samples that are not finite.")
    return samples


def _channel(samples: np.ndarray, channel: int, audio: Audio) -> np.ndarray:
    if not 0 < channel <= samples.shape[1]:
        raise UserError(f"{audio}: has {samples.shape[1]} channel(s), so no channel {channel}.")
    return np.ascontiguousarray(samples[:, channel - 1])


def _voice(samples: np.ndarray, channel: int | None, audio: Audio) -> np.ndarray:
    if channel is not None or samples.shape[1] == 1 or not len(samples):
        return _channel(samples, channel or 1, audio)
    sounding = samples[:, np.ptp(samples, axis=0) > 0]
    if sounding.shape[1] > 1 and np.corrcoef(sounding.T).min() < _SAME_SOUND:
        raise UserError(
            f"{audio}: its {samples.shape[1]} channels hold different signals. Name the "
            "microphone's: `frontend_conf: {channel: 1}` to train, --channel 1 to predict."
        )
    return (sounding if sounding.size else samples).mean(1)


def check_audio_covers(audio: Audio, length: Seconds, frames: int) -> None:
    if frames / FRAME_RATE - length > _LONGEST_PADDING:
        raise UserError(
            f"{audio}: ends at {length:.2f} s, but the speech in its "
            f"EMA and labels goes on to {frames / FRAME_RATE:.2f} s."
        )
