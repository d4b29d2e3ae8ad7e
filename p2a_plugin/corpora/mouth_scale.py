"""Each speaker's mean position and range of movement, and the average mouth of several."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from p2a_plugin.core.means import known_mean
from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.records import Utterance


def speaker_name(utterance: Utterance) -> str:
    return "_".join(utterance.speaker.split()) or "unknown"


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    groups = defaultdict(list)
    for utterance in utterances:
        groups[speaker_name(utterance)].append(utterance)
    return dict(sorted(groups.items()))


def scale_of(utterances: Iterable[Utterance]) -> Normaliser:
    """Return the mean and standard deviation of all frames, NaN for a channel without any."""
    sums = sum(
        np.array([np.isfinite(mm).sum(0), np.nansum(mm, 0), np.nansum(mm * mm, 0)])
        for mm in (utterance.ema.astype(np.float64) for utterance in utterances)
    )
    with np.errstate(invalid="ignore"):
        return Normaliser.from_sums(*np.asarray(sums))


def average_scale(scales: Sequence[Normaliser], channels: Sequence[str]) -> Normaliser:
    """Return the average mouth, in which each speaker counts alike.

    Origins differ, so a coil that only some have is placed relative to those that all have.
    """
    means = np.array([scale.mean for scale in scales])
    common = np.isfinite(means).all(0)
    centre = np.where(common, known_mean(means), np.nan)
    moved = [mean + shift_between(mean, centre, channels) for mean in means]
    stds = [scale.std for scale in scales]
    return Normaliser(known_mean(np.array(moved)), known_mean(np.array(stds)))


def filled(own: Normaliser, average: Normaliser, channels: Sequence[str]) -> Normaliser:
    """Return a speaker's scale, with the average mouth's coils where the speaker has none."""
    lacking = np.isnan(own.mean)
    placed = average.mean + shift_between(average.mean, own.mean, channels)
    return Normaliser(np.where(lacking, placed, own.mean), np.where(lacking, average.std, own.std))


def shift_between(old: np.ndarray, new: np.ndarray, channels: Sequence[str]) -> np.ndarray:
    """Return [channels] mm: the move along each axis from `old` to `new`, by the coils of both."""
    axes = np.array([channel[-1] for channel in channels])
    return np.nan_to_num([known_mean((new - old)[axes == axis]) for axis in axes])


def rescaled(mm: np.ndarray, old: Normaliser, new: Normaliser) -> np.ndarray:
    """Move [frames, channels] positions from one mouth to another."""
    return ((mm - old.mean) * (new.std / old.std) + new.mean).astype(np.float32)
