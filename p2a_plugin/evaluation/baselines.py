"""The trivial predictors that a model has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from p2a_plugin.core.means import known_mean
from p2a_plugin.core.records import FRAME_RATE, UNLABELLED, Utterance
from p2a_plugin.corpora.drift import Drift
from p2a_plugin.evaluation.metrics import frames_by_phone, rmse

_SMOOTHINGS_MS = (5, 10, 15, 20, 30, 40, 60, 80)


@dataclass(frozen=True)
class Baselines:
    mean: np.ndarray  # [channels] mm
    phone_means: dict[str, np.ndarray]  # empty without labels
    smoothing_ms: int  # the standard deviation of a Gaussian window
    # Both predictors follow it, if the model does.
    drift: Drift | None = None

    @classmethod
    def fit(
        cls, train: Sequence[Utterance], valid: Sequence[Utterance], drift: Drift | None = None
    ) -> "Baselines":
        """Means from the training set, and the smoothing that suits the validation set best."""
        train = list(map(drift.remove, train)) if drift else train
        mean, by_phone = mean_positions(train)
        if UNLABELLED in by_phone:
            return cls(mean, {}, 0, drift)
        references = [each.ema for each in valid]
        return min(
            (cls(mean, by_phone, ms, drift) for ms in _SMOOTHINGS_MS),
            key=lambda each: rmse(references, [each.phone_mean(u) for u in valid]).mean(),
        )

    def training_mean(self, utterance: Utterance) -> np.ndarray:
        return np.broadcast_to(self.mean + self._offset(utterance), utterance.ema.shape)

    def phone_mean(self, utterance: Utterance) -> np.ndarray:
        targets = [self.phone_means.get(phone, self.mean) for phone in utterance.labels.phones]
        steps = np.repeat(targets, utterance.labels.durations, axis=0) + self._offset(utterance)
        return gaussian_filter1d(steps, self.smoothing_ms * FRAME_RATE / 1000, 0, mode="nearest")

    def _offset(self, utterance: Utterance) -> np.ndarray | float:
        return self.drift.offset(utterance) if self.drift else 0.0


def mean_positions(utterances: Sequence[Utterance]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The overall mean [channels], and each phone's. It fills a channel that a phone lacks."""
    positions = [each.ema for each in utterances]
    mean = known_mean(np.concatenate(positions))
    return mean, {
        phone: np.nan_to_num(known_mean(rows) - mean) + mean
        for phone, rows in frames_by_phone(utterances, positions).items()
    }
