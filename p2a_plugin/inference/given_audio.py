"""Audio as Python programs hold it: paths, arrays, tensors, padded batches and dicts."""

import math
import os
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.audio import AUDIO_SUFFIXES, MOST_CHANNELS, Audio, Samples

type Array = np.ndarray | torch.Tensor
type GivenAudio = str | Path | tuple[Array, int] | Mapping[str, Any]


def is_audio(given: Any) -> bool:
    """Return whether one utterance's input is meant as audio, and not as phones."""
    match given:
        case str() | os.PathLike():
            return Path(given).suffix.lower() in AUDIO_SUFFIXES
        case np.ndarray() | torch.Tensor():
            return given.shape[1:] != (3,)
        case [_, Real()] | Mapping():
            return True
    return False


def as_audio(given: GivenAudio) -> Audio:
    """Return a path, or samples given as [samples], [channels, samples] or [samples, channels]."""
    if isinstance(given, str | os.PathLike):
        return Path(given)
    samples, rate = _samples_and_rate(given)
    if samples.ndim == 2:
        if not min(samples.shape) <= MOST_CHANNELS < max(samples.shape):
            raise UserError(
                f"The samples: cannot tell which axis of {list(samples.shape)} is time. Audio has "
                f"at most {MOST_CHANNELS} channels and more samples. A batch needs lengths=."
            )
        samples = samples.T if len(samples) <= MOST_CHANNELS else samples
    elif samples.ndim > 2:
        raise UserError(
            f"The samples: {list(samples.shape)} has too many axes. A batch needs lengths=."
        )
    return Samples.of(samples, rate)


def unpadded(given: Any, lengths: Any) -> list[GivenAudio]:
    """Cut a batch of [utterances, samples] or [utterances, channels, samples] to its lengths."""
    (batch, rate), counts = _samples_and_rate(given), _array(lengths)
    if counts.ndim != 1 or (counts.size and counts.dtype.kind not in "iu"):
        raise UserError("lengths must be whole numbers of samples, one for each utterance.")
    if batch.ndim not in (2, 3) or len(batch) != len(counts):
        raise UserError(
            f"With {len(counts)} lengths a batch must be [{len(counts)}, samples] or "
            f"[{len(counts)}, channels, samples], not {list(batch.shape)}."
        )
    if wrong := [count for count in counts if not 0 < count <= batch.shape[-1]]:
        raise UserError(f"A length of {wrong[0]} does not fit a batch of {list(batch.shape)}.")
    return [(row[..., :count], rate) for row, count in zip(batch, counts, strict=True)]


def _samples_and_rate(given: Any) -> tuple[np.ndarray, int]:
    match given:
        case [samples, Real() as rate] | {"array": samples, "sampling_rate": Real() as rate}:
            if not math.isfinite(rate):
                raise UserError(f"The samples: their rate cannot be {rate} Hz.")
            return _array(samples), int(float(rate))
    raise UserError(
        "Audio is a file, or a pair of samples and their rate, or a dict of `array` and "
        "`sampling_rate`. Only the last two can be a batch with lengths=."
    )


def _array(values: Any) -> np.ndarray:
    """Return the values exactly, with half precision widened to float32."""
    if isinstance(values, torch.Tensor):
        is_narrow = values.is_floating_point() and values.element_size() < 4
        return (values.float() if is_narrow else values).numpy(force=True)
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError):
        raise UserError("Samples and lengths must each be one array or tensor.") from None
    return array.astype(np.float32) if array.dtype == np.float16 else array
