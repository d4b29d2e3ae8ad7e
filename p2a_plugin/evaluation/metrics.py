"""RMSE and Pearson's r, by the rules of docs/scoring.md.

Utterances come with their outer silence already cut, and one prediction of the same shape each.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from p2a_plugin.core.means import known_mean, utterance_means
from p2a_plugin.core.records import Utterance
from p2a_plugin.phonetics.phone_means import frames_by_phone

# A trajectory whose standard deviation is below this stands still.
_STILL_MM = 1e-6


@dataclass(frozen=True)
class Scores:
    """Each field is [channels]. Pearson's r is NaN for a channel that never moves."""

    rmse_mm: np.ndarray
    pearson: np.ndarray
    pooled_rmse_mm: np.ndarray

    def overall(self) -> dict[str, float | None]:
        return {name: _number(known_mean(values)) for name, values in vars(self).items()}

    def select(self, columns: list[int]) -> "Scores":
        return Scores(*(values[columns] for values in vars(self).values()))

    def by_name(self, channels: Sequence[str]) -> dict[str, Any]:
        by_channel = {name: self.channel(column) for column, name in enumerate(channels)}
        return {**self.overall(), "channels": by_channel}

    def channel(self, column: int) -> dict[str, float | None]:
        return {name: _number(values[column]) for name, values in vars(self).items()}


def score(utterances: Sequence[Utterance], predictions: Sequence[np.ndarray]) -> Scores:
    references = [utterance.ema.astype(np.float64) for utterance in utterances]
    correlations = [_pearson(*pair) for pair in zip(references, predictions, strict=True)]
    return Scores(
        rmse_mm=rmse(references, predictions),
        pearson=known_mean(np.array(correlations)),
        pooled_rmse_mm=rmse([np.concatenate(references)], [np.concatenate(predictions)]),
    )


def rmse(references: Sequence[np.ndarray], predictions: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mean of the utterances' RMSEs, [channels]."""
    return known_mean(utterance_rmse(references, predictions))


def utterance_rmse(
    references: Sequence[np.ndarray], predictions: Sequence[np.ndarray]
) -> np.ndarray:
    """Return the RMSE [utterances, channels], over the frames that have a reference."""
    pairs = zip(references, predictions, strict=True)
    return np.sqrt([known_mean((predicted - reference) ** 2) for reference, predicted in pairs])


def _pearson(reference: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Return r [channels]: NaN for a still reference, and else 0 for a still prediction."""
    prediction = np.where(np.isnan(reference), np.nan, prediction)
    a, b = reference - known_mean(reference), prediction - known_mean(prediction)
    std_a, std_b = np.sqrt(known_mean(a * a)), np.sqrt(known_mean(b * b))
    with np.errstate(invalid="ignore", divide="ignore"):
        r = np.where(std_b > _STILL_MM, known_mean(a * b) / (std_a * std_b), 0.0)
    return np.where(std_a > _STILL_MM, r, np.nan)


def offset_note(utterances: Sequence[Utterance], predictions: Sequence[np.ndarray]) -> str | None:
    """Return a caveat if the means of both sides lie farther apart than the reference moves."""
    means = utterance_means(utterance.ema for utterance in utterances)
    offset = np.abs(known_mean(utterance_means(predictions) - means)).mean()
    centre = known_mean(means)
    squares = utterance_means((utterance.ema - centre) ** 2 for utterance in utterances)
    if not offset > (spread := np.sqrt(known_mean(squares)).mean()):
        return None
    return (
        f"The predictions lie a constant {offset:.1f} mm from a reference that moves by "
        f"{spread:.1f} mm. If they have another speaker's coordinates or another unit, only r "
        "says anything."
    )


def coverage(
    utterances: Sequence[Utterance],
    predictions: Sequence[np.ndarray],
    stds: Sequence[np.ndarray],
    deviations: float,
) -> np.ndarray:
    """Return the share [channels] of known frames within `deviations` * std of the prediction."""
    references = np.concatenate([utterance.ema for utterance in utterances])
    error = np.concatenate(predictions) - references
    inside = np.abs(error) <= deviations * np.concatenate(stds)
    return known_mean(np.where(np.isnan(error), np.nan, inside))


def phone_errors(
    utterances: Sequence[Utterance], predictions: Sequence[np.ndarray]
) -> dict[str, dict[str, float | None]]:
    """Return each phone's RMSE over all of its frames, averaged over channels."""
    errors = [mm - utterance.ema for utterance, mm in zip(utterances, predictions, strict=True)]
    return {
        phone: {"frames": len(rows), "rmse_mm": _number(known_mean(np.sqrt(known_mean(rows**2))))}
        for phone, rows in frames_by_phone(utterances, errors).items()
    }


def _number(value: np.ndarray) -> float | None:
    return None if np.isnan(value) else float(value)
