"""The trivial predictors that a model has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from p2a_plugin.evaluation.metrics import frames_by_phone, known_mean, score
from p2a_plugin.formats.records import FRAME_RATE, UNLABELLED, Utterance

_SMOOTHINGS_MS = (5, 10, 15, 20, 30, 40, 60, 80)


@dataclass(frozen=True)
class Baselines:
    mean: np.ndarray  # [channels] mm
    phone_means: dict[str, np.ndarray]  # empty without labels
    smoothing_ms: int  # the standard deviation of a Gaussian window

    @classmethod
    def fit(cls, train: Sequence[Utterance], valid: Sequence[Utterance]) -> "Baselines":
        """Means from the training set, and the smoothing that suits the validation set best."""
        positions = [each.ema for each in train]
        mean = known_mean(np.concatenate(positions))
        phone_means = {
            phone: np.nan_to_num(known_mean(rows) - mean) + mean
            for phone, rows in frames_by_phone(train, positions).items()
        }
        if UNLABELLED in phone_means:
            return cls(mean, {}, 0)
        unsmoothed = cls(mean, phone_means, 0)
        return min(
            (replace(unsmoothed, smoothing_ms=ms) for ms in _SMOOTHINGS_MS),
            key=lambda each: score(valid, [each.phone_mean(u) for u in valid]).rmse_mm.mean(),
        )

    def training_mean(self, utterance: Utterance) -> np.ndarray:
        return np.broadcast_to(self.mean, utterance.ema.shape)

    def phone_mean(self, utterance: Utterance) -> np.ndarray:
        targets = [self.phone_means.get(phone, self.mean) for phone in utterance.labels.phones]
        steps = np.repeat(targets, utterance.labels.durations, axis=0)
        return gaussian_filter1d(steps, self.smoothing_ms * FRAME_RATE / 1000, 0, mode="nearest")
