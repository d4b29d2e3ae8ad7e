"""Audio files (WAV, FLAC, NIST SPHERE, compressed audio and videos) as one channel at one rate."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import replacing
from p2a_plugin.core.records import FRAME_RATE, LONGEST_UTTERANCE, Seconds
from p2a_plugin.formats.compressed import COMPRESSED_SUFFIXES, is_compressed
from p2a_plugin.formats.decoded_cache import open_decoded

# The audio libraries load on use, since predicting from phones is over before they would be.
if TYPE_CHECKING:
    import soundfile

_LONGEST_PADDING: Seconds = 0.1
SAMPLE_RATE = 16_000
AUDIO_SUFFIXES = ".wav", ".flac", ".sph", *COMPRESSED_SUFFIXES
_LOSSLESS_MARKS = b"RIFF", b"RIFX", b"RF64", b"fLaC", b"NIST"
# Two microphones on one voice agree better than this. A laryngograph or a sync pulse does not.
_SAME_SOUND = 0.9
_BLOCK_SECONDS, MOST_CHANNELS = 60, 64
# Kaldi lets a segment end this long after its recording.
_LONGEST_OVERSHOOT: Seconds = 0.5
# A program that writes to a pipe cannot know the length, and declares about the largest there is.
_UNKNOWN_WAV_BYTES, _UNKNOWN_FLAC_SAMPLES = 0x7FFF0000, 2**62


@dataclass(frozen=True)
class Samples:
    """Audio in memory, which opens as a file does."""

    wav: bytes

    @classmethod
    def of(cls, samples: np.ndarray, rate: int, source: object = "The samples") -> "Samples":
        """Hold [samples] or [samples, channels] exactly, as floats within ±1 or as integers."""
        from scipy.io import wavfile

        fits = samples.ndim == 1 or samples.ndim == 2 and samples.shape[1] <= MOST_CHANNELS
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


@dataclass(frozen=True)
class Excerpt:
    """A part of an audio file, which opens as a file of its own whose time 0 is `start`."""

    path: Path
    start: Seconds
    # None stands for the end of the file.
    end: Seconds | None = None

    def open(self, mode: str) -> io.BytesIO:
        with open_audio(self.path) as file:
            rate, length = file.samplerate, file.frames / file.samplerate
            end = length if self.end is None else self.end
            if not 0 <= self.start < min(end, length) or end > length + _LONGEST_OVERSHOOT:
                raise UserError(f"{self}: not within the recording, which lasts {length:.2f} s.")
            first = file.seek(round(self.start * rate))
            return Samples.of(file.read(round(end * rate) - first), rate, self).open(mode)

    def __str__(self) -> str:
        end = "its end" if self.end is None else f"{self.end:g} s"
        return f"{self.path} from {self.start:g} s to {end}"


type Audio = Path | Samples | Excerpt


def read_audio(
    audio: Audio, channel: int | None = None, start: int = 0, stop: int | None = None
) -> np.ndarray:
    """Return float64 [samples] at SAMPLE_RATE, with no shift in time.

    `channel` counts from 1. `start` and `stop` are whole seconds, so they fall on samples.
    """
    import soxr

    with _opened(audio) as file:
        rate = file.samplerate
        file.seek(min(start * rate, file.frames))
        samples = _read(file, -1 if stop is None else (stop - start) * rate, audio)
    return soxr.resample(_voice(samples, channel, audio), rate, SAMPLE_RATE)


def audio_power(audio: Audio, channel: int | None, frame_rate: int) -> np.ndarray:
    """Return [frames] mean squares about the mean, from each frame's instant to the next."""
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


def audio_digest(audio: Audio) -> str:
    """Return the SHA-256 of a file's bytes, or of an excerpt's own samples and their rate."""
    with audio.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_audio(path: Path, samples: np.ndarray, rate: int, source: Path) -> None:
    """Write a WAV file that depends only on the samples and rate. Errors name `source`."""
    with replacing(path) as scratch:
        scratch.write_bytes(Samples.of(samples, rate, source).wav)


@contextmanager
def _opened(audio: Audio) -> Iterator["soundfile.SoundFile"]:
    """Open the audio of one utterance."""
    with open_audio(audio) as file:
        if file.frames > LONGEST_UTTERANCE * file.samplerate:
            raise UserError(f"{audio}: longer than {LONGEST_UTTERANCE:g} seconds.")
        yield file


@contextmanager
def open_audio(audio: Audio) -> Iterator["soundfile.SoundFile"]:
    """Open audio of any length, and refuse it if it is empty or cut short."""
    import soundfile

    if isinstance(audio, Path) and is_compressed(audio) and not _is_misnamed(audio):
        with open_decoded(audio, SAMPLE_RATE) as file:
            yield file
        return
    try:
        with audio.open("rb") as stream:
            declared_share = _declared_share(stream)
            stream.seek(0)
            with soundfile.SoundFile(stream) as file:
                _check_whole(file, declared_share, audio)
                yield file
    except soundfile.LibsndfileError as error:
        raise UserError(f"{audio}: cannot be read as audio: {error.error_string}") from None


def _is_misnamed(path: Path) -> bool:
    """Return whether the content is WAV, FLAC or SPHERE, whatever the suffix says."""
    with path.open("rb") as stream:
        return stream.read(4) in _LOSSLESS_MARKS


def _check_whole(file: "soundfile.SoundFile", declared_share: float, audio: Audio) -> None:
    import soundfile

    if not file.frames:
        raise UserError(f"{audio}: no samples.")
    if file.frames > _UNKNOWN_FLAC_SAMPLES:
        raise UserError(f"{audio}: its header gives no length. Encode it to a file, not a pipe.")
    length = file.frames / file.samplerate
    declared = length * declared_share
    # In a pipe, sox estimates the length: to a sample, or from another program's placeholder.
    if length + 1 / FRAME_RATE < declared <= LONGEST_UTTERANCE:
        raise UserError(
            f"{audio}: ends at {length:.2f} s, but its header says {declared:.2f} s. "
            "The file is cut short."
        )
    if file.format == "FLAC":
        try:
            file.seek(file.frames - 1)
            file.seek(0)
        except soundfile.LibsndfileError:
            raise UserError(
                f"{audio}: ends before the {length:.2f} s that its header says. "
                "The file is cut short or damaged."
            ) from None


def _declared_share(stream: IO[bytes]) -> float:
    """Return the bytes of sound that a WAV or SPHERE header declares, over those that follow it.

    libsndfile silently shortens these formats to what is there. 0 means that none are declared.
    """
    head, size = stream.read(1024), stream.seek(0, io.SEEK_END)
    if sphere := re.match(rb"NIST_1A\s+(\d{1,9})\s", head):
        fields = dict(re.findall(rb"(\w+) -\w+ (\d{1,18})\s", head))
        samples = int(fields.get(b"sample_count", 0)) * int(fields.get(b"channel_count", 1))
        return samples * int(fields.get(b"sample_n_bytes", 1)) / max(size - int(sphere[1]), 1)
    if head.startswith((b"RIFF", b"RIFX", b"RF64")):
        order: Literal["big", "little"] = "big" if head.startswith(b"RIFX") else "little"
        stream.seek(12)
        while len(chunk := stream.read(8)) == 8:
            declared = int.from_bytes(chunk[4:], order)
            if chunk.startswith(b"data"):
                if head.startswith(b"RF64"):
                    declared = int.from_bytes(head[28:36], order)
                known = declared < _UNKNOWN_WAV_BYTES
                return declared / max(size - stream.tell(), 1) if known else 0
            stream.seek(declared + declared % 2, io.SEEK_CUR)
    return 0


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
    """Return [samples]: the named channel, or the mean of those that are not silent."""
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
    """Refuse audio that ends more than 0.1 s before `frames` frames at FRAME_RATE do."""
    if frames / FRAME_RATE - length > _LONGEST_PADDING:
        raise UserError(
            f"{audio}: ends at {length:.2f} s, but the speech in its "
            f"EMA and labels goes on to {frames / FRAME_RATE:.2f} s."
        )
