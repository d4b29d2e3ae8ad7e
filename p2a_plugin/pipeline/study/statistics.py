"""A system's scores over its seeds, and how sure a difference between two systems is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from p2a_plugin.core.means import known_mean

_RESAMPLES = 4000


@dataclass(frozen=True)
class System:
    title: str
    point: dict[str, Any]
    channels: list[str]
    # The test utterances' RMSE [seeds, utterances, channels], NaN where a channel has no frames.
    errors: np.ndarray
    valid_mm: np.ndarray  # [seeds]
    pearson: np.ndarray  # [seeds]
    # The speaker of each test utterance.
    speakers: Sequence[str] = ()

    @classmethod
    def of(
        cls, title: str, point: dict[str, Any], seeds: Sequence[Sequence[dict[str, Any]]]
    ) -> "System":
        """Take each seed's results, one a fold. The folds' utterances make one test set."""
        tests = [fold["test"] for fold in seeds[0]]
        channels = list(dict.fromkeys(name for test in tests for name in _columns(test)))
        rows = [[row for fold in folds for row in _rows(fold["test"], channels)] for folds in seeds]
        parts = (part for test in tests for part in _speakers(test).items())
        return cls(
            title,
            point,
            channels,
            np.array(rows, float),
            np.array([_over_folds(folds, "valid", "rmse_mm") for folds in seeds]),
            np.array([_over_folds(folds, "test", "pearson") for folds in seeds]),
            [name for name, scores in parts for _ in range(scores["utterances"])],
        )

    @property
    def by_speaker(self) -> dict[str, np.ndarray]:
        """Each speaker's `errors`."""
        names = np.array(self.speakers or [""] * self.errors.shape[1])
        return {name: self.errors[:, names == name] for name in dict.fromkeys(names.tolist())}

    @property
    def speaker_mm(self) -> np.ndarray:
        """The RMSE [speakers, seeds, channels]."""
        return np.array([known_mean(errors.swapaxes(0, 1)) for errors in self.by_speaker.values()])

    @property
    def channel_mm(self) -> np.ndarray:
        """The RMSE [seeds, channels], as the mean over speakers."""
        return known_mean(self.speaker_mm)

    @property
    def test_mm(self) -> np.ndarray:
        """The RMSE [seeds], as the mean over channels and then over speakers."""
        return known_mean(self.speaker_mm.transpose(2, 0, 1)).mean(0)


def _columns(scores: dict[str, Any]) -> list[str]:
    return list(scores.get("columns") or scores["channels"])


def _rows(scores: dict[str, Any], channels: Sequence[str]) -> list[list[float | None]]:
    """Return each utterance's RMSE in these channels, with None for one that it lacks."""
    named = (dict(zip(_columns(scores), row, strict=True)) for row in scores["utterance_rmse_mm"])
    return [list(map(errors.get, channels)) for errors in named]


def _speakers(scores: dict[str, Any]) -> dict[str, Any]:
    """The results of release 0.1.0 name no speakers."""
    return scores.get("speakers") or {"": scores | {"utterances": len(scores["utterance_rmse_mm"])}}


def _over_folds(folds: Sequence[dict[str, Any]], role: str, key: str) -> float:
    """Return the mean over speakers of a figure, each speaker's being that of all their folds."""
    parts = defaultdict(list)
    for fold in folds:
        for name, scores in _speakers(fold[role]).items():
            parts[name].append((scores[key], scores["utterances"]))
    arrays = (np.array(pairs, float).T for pairs in parts.values())
    return float(np.mean([np.average(values, weights=sizes) for values, sizes in arrays]))


def difference(first: System, second: System) -> tuple[float, float, float]:
    """Return the first's mean RMSE less the second's, and a 95% bootstrap interval.

    Each system's seeds are drawn on their own, and each speaker's utterances once for both.
    """
    random = np.random.default_rng(0)

    def draws(count: int) -> np.ndarray:
        return random.multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(float)

    drawn, means = [draws(errors.shape[1]) for errors in first.by_speaker.values()], []
    for system in first, second:
        seeds, speakers = draws(len(system.errors)) / len(system.errors), []
        for utterances, errors in zip(drawn, system.by_speaker.values(), strict=True):
            counts = utterances @ np.isfinite(errors[0])
            pairs = zip(seeds.T, errors, strict=True)
            sums = sum(share[:, None] * (utterances @ np.nan_to_num(mm)) for share, mm in pairs)
            with np.errstate(invalid="ignore"):
                speakers.append(known_mean((sums / counts).T))
        means.append(np.mean(speakers, 0))
    low, high = np.nanquantile(means[0] - means[1], [0.025, 0.975])
    return float(first.test_mm.mean() - second.test_mm.mean()), float(low), float(high)
