"""Audio files (WAV, FLAC, NIST SPHERE) as one channel at one rate."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.io import wavfile

from p2a_plugin.errors import UserError
from p2a_plugin.formats.files import replacing
from p2a_plugin.formats.records import LONGEST_UTTERANCE, Seconds

SAMPLE_RATE = 16_000
# Two microphones on one voice agree better than this. A laryngograph or a sync pulse does not.
_SAME_SOUND = 0.9


def read_audio(path: Path, channel: int | None = None) -> np.ndarray:
    """Float64 [samples] at SAMPLE_RATE, with no shift in time. `channel` counts from 1."""
    with _opened(path) as file:
        samples, rate = file.read(always_2d=True), file.samplerate
    if not np.isfinite(samples).all():
        raise UserError(f"{path}: holds samples that are not finite.")
    return soxr.resample(_voice(samples, channel, path), rate, SAMPLE_RATE)


def audio_seconds(path: Path) -> Seconds:
    with _opened(path) as file:
        return file.frames / file.samplerate


def write_audio(path: Path, samples: np.ndarray, rate: int, source: Path) -> None:
    """Samples that came from `source`, unrounded. The same samples give the same bytes."""
    if samples.ndim not in (1, 2) or not 0 < rate < 10**6:
        raise UserError(f"{source}: its audio has the shape {samples.shape} at {rate} Hz.")
    # libsndfile would stamp a float file with the time, and its digest would change.
    with replacing(path) as scratch:
        wavfile.write(scratch, rate, samples)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            if not file.frames:
                raise UserError(f"{path}: no samples.")
            if file.frames > LONGEST_UTTERANCE * file.samplerate:
                raise UserError(f"{path}: longer than {LONGEST_UTTERANCE:g} seconds.")
            yield file
    except soundfile.LibsndfileError as error:
        raise UserError(f"{path}: cannot be read as audio: {error.error_string}") from None


def _voice(samples: np.ndarray, channel: int | None, path: Path) -> np.ndarray:
    count = samples.shape[1]
    if channel is not None:
        if channel > count:
            raise UserError(f"{path}: has {count} channel(s), so no channel {channel}.")
        return np.ascontiguousarray(samples[:, channel - 1])
    sounding = samples[:, np.ptp(samples, axis=0) > 0]
    if sounding.shape[1] > 1 and np.corrcoef(sounding.T).min() < _SAME_SOUND:
        raise UserError(
            f"{path}: its {count} channels hold different signals. Name the microphone's in the "
            "config, as in `frontend_conf: {channel: 1}`."
        )
    return (sounding if sounding.size else samples).mean(1)
