"""The trivial predictors that a model has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from p2a_plugin.core.means import known_mean
from p2a_plugin.core.records import FRAME_RATE, UNLABELLED, Utterance
from p2a_plugin.evaluation.metrics import rmse
from p2a_plugin.phonetics.phone_means import mean_positions

_SMOOTHINGS_MS = (5, 10, 15, 20, 30, 40, 60, 80)


@dataclass(frozen=True)
class Baselines:
    mean: np.ndarray  # [channels] mm
    phone_means: dict[str, np.ndarray]  # empty without labels
    smoothing_ms: int  # the standard deviation of a Gaussian window

    @classmethod
    def fit(cls, train: Sequence[Utterance], valid: Sequence[Utterance]) -> "Baselines":
        """Take means from the training set, and the smoothing that suits the validation set."""
        mean, by_phone = mean_positions(train)
        if UNLABELLED in by_phone:
            return cls(mean, {}, 0)
        references = [utterance.ema for utterance in valid]

        def error(baselines: Baselines) -> float:
            return known_mean(rmse(references, list(map(baselines.phone_mean, valid)))).item()

        return min((cls(mean, by_phone, ms) for ms in _SMOOTHINGS_MS), key=error)

    def training_mean(self, utterance: Utterance) -> np.ndarray:
        return np.broadcast_to(self.mean, utterance.ema.shape)

    def phone_mean(self, utterance: Utterance) -> np.ndarray:
        targets = [self.phone_means.get(phone, self.mean) for phone in utterance.labels.phones]
        steps = np.repeat(targets, utterance.labels.durations, axis=0)
        return gaussian_filter1d(steps, self.smoothing_ms * FRAME_RATE / 1000, 0, mode="nearest")
