"""One experiment's results, which the terminal, RESULTS.md and the report all show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from p2a_plugin.core.records import Prediction, Utterance, coil_of
from p2a_plugin.evaluation.baselines import Baselines
from p2a_plugin.evaluation.metrics import coverage, phone_errors, score
from p2a_plugin.evaluation.published import Published

_BASELINES = {
    "low_pass": "low-passed mean",
    "phone_mean": "phone mean",
    "training_mean": "training mean",
}


@dataclass(frozen=True)
class SetResult:
    name: str
    channels: tuple[str, ...]
    utterances: Sequence[Utterance]  # without outer silence
    predictions: Sequence[np.ndarray]
    stds: Sequence[np.ndarray] | None
    # The contents of scores.json.
    scores: dict[str, Any]

    @property
    def baselines(self) -> dict[str, dict[str, Any]]:
        """The scores that the model should beat, by title, the hardest first."""
        scores = self.scores["baselines"] | self.scores["variants"]
        return {title: scores[key] for key, title in _BASELINES.items() if key in scores}


@dataclass(frozen=True)
class Results:
    tag: str
    corpus: str
    published: Published | None
    simulated: bool
    weights: str
    sets: Sequence[SetResult]
    # One record an epoch. Empty for a model that was trained elsewhere.
    history: Sequence[dict[str, float]]
    # What a reader must know before quoting the figures.
    notes: Sequence[str]

    @property
    def title(self) -> str:
        return f"{self.tag} on {self.corpus}" + (" (simulated)" if self.simulated else "")


def score_set(
    channels: Sequence[str],
    utterances: Sequence[Utterance],
    predicted: Prediction[list[np.ndarray]],
    baselines: Baselines,
) -> dict[str, Any]:
    """The figures of scores.json."""

    def summary(trajectories: Sequence[np.ndarray]) -> dict[str, Any]:
        return score(utterances, trajectories).by_name(channels)

    trivial = {"training_mean": summary([baselines.training_mean(each) for each in utterances])}
    if baselines.phone_means:
        by_phone = summary([baselines.phone_mean(each) for each in utterances])
        trivial = {"phone_mean": by_phone | {"smoothing_ms": baselines.smoothing_ms}} | trivial
    model = score(utterances, predicted.ema)
    scores: dict[str, Any] = model.by_name(channels) | {
        "utterances": len(utterances),
        "frames": sum(len(each.ema) for each in utterances),
        "phones": phone_errors(utterances, predicted.ema) if baselines.phone_means else {},
        "baselines": trivial,
        "variants": {name: summary(each) for name, each in predicted.variants.items()},
    }
    # The papers leave the velum out of their means, since it hardly moves.
    others = [n for n, name in enumerate(channels) if coil_of(name) != "velum"]
    if 0 < len(others) < len(channels):
        overall = model.select(others).overall()
        scores["without_velum"] = overall | {"channel_count": len(others)}
    if predicted.std is not None:
        for deviations in 1, 2:
            shares = coverage(utterances, predicted.ema, predicted.std, deviations)
            scores[f"within_{deviations}_std"] = float(shares.mean())
            for name, share in zip(channels, shares.tolist(), strict=True):
                scores["channels"][name][f"within_{deviations}_std"] = share
    return scores
