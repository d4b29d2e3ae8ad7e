"""A system's scores over its seeds, and how sure a difference between two systems is."""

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

    @classmethod
    def of(
        cls, title: str, point: dict[str, Any], seeds: Sequence[Sequence[dict[str, Any]]]
    ) -> "System":
        """From each seed's results, one a fold. The folds' utterances make one test set."""

        def over_folds(folds: Sequence[dict[str, Any]], role: str, key: str) -> float:
            sizes = [len(each[role]["utterance_rmse_mm"]) for each in folds]
            return float(np.average(np.array([n[role][key] for n in folds], float), weights=sizes))

        rows = [[row for n in folds for row in n["test"]["utterance_rmse_mm"]] for folds in seeds]
        return cls(
            title,
            point,
            list(seeds[0][0]["test"]["channels"]),
            np.array(rows, float),
            np.array([over_folds(folds, "valid", "rmse_mm") for folds in seeds]),
            np.array([over_folds(folds, "test", "pearson") for folds in seeds]),
        )

    @property
    def channel_mm(self) -> np.ndarray:
        """[seeds, channels]."""
        return known_mean(self.errors.swapaxes(0, 1))

    @property
    def test_mm(self) -> np.ndarray:
        """[seeds]."""
        return self.channel_mm.mean(1)


def difference(first: System, second: System) -> tuple[float, float, float]:
    """The first's mean RMSE less the second's, and a 95% bootstrap interval.

    Each system's seeds are drawn on their own, and the utterances once for both.
    """
    random = np.random.default_rng(0)

    def draws(count: int) -> np.ndarray:
        return random.multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(float)

    utterances, means = draws(first.errors.shape[1]), []
    for errors in first.errors, second.errors:
        seeds, counts = draws(len(errors)) / len(errors), utterances @ np.isfinite(errors[0])
        sums = sum(
            n[:, None] * (utterances @ np.nan_to_num(own))
            for n, own in zip(seeds.T, errors, strict=True)
        )
        with np.errstate(invalid="ignore"):
            means.append(known_mean((sums / counts).T))
    low, high = np.nanquantile(means[0] - means[1], [0.025, 0.975])
    return float(first.test_mm.mean() - second.test_mm.mean()), float(low), float(high)
