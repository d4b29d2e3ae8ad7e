"""One experiment's results, which the terminal, RESULTS.md and the report all show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from p2a_plugin.core.records import UNLABELLED, Prediction, Utterance, coil_of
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
    """One speaker's part of a set, without outer silence."""

    name: str
    channels: tuple[str, ...]
    utterances: Sequence[Utterance]
    predicted: Prediction[list[np.ndarray]]
    # The speaker's entry in scores.json.
    scores: dict[str, Any]
    speaker: str


@dataclass(frozen=True)
class SetScores:
    name: str
    # The content of scores.json, whose figures are means over the speakers.
    scores: dict[str, Any]
    speakers: Sequence[SetResult]

    @property
    def views(self) -> dict[str, dict[str, Any]]:
        """The whole set's scores by title, and then each speaker's if there are several."""
        if len(self.speakers) == 1:
            note = ", unseen speaker" if self.scores["unseen"] else ""
            return {self.name + note: self.scores}
        views = {f"{self.name}, mean of {len(self.speakers)} speakers": self.scores}
        for result in self.speakers:
            title = f"{self.name}, {result.speaker}{' (unseen)' if result.scores['unseen'] else ''}"
            views[title] = result.scores | {"choices": self.scores["choices"]}
        return views


def baselines_of(scores: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the scores that the model should beat, by title, the hardest first."""
    rivals = scores["baselines"] | scores.get("variants", {})
    titles = _BASELINES | ({"training_mean": "speaker's mean"} if scores.get("unseen") else {})
    return {title: rivals[key] for key, title in titles.items() if key in rivals}


@dataclass(frozen=True)
class Results:
    tag: str
    corpus: str
    published: Published | None
    simulated: bool
    weights: str
    sets: Sequence[SetScores]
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
    """Return the figures of scores.json."""

    def summary(trajectories: Sequence[np.ndarray]) -> dict[str, Any]:
        return score(utterances, trajectories).by_name(channels)

    trivial = {"training_mean": summary(list(map(baselines.training_mean, utterances)))}
    if baselines.phone_means:
        by_phone = summary(list(map(baselines.phone_mean, utterances)))
        trivial = {"phone_mean": by_phone | {"smoothing_ms": baselines.smoothing_ms}} | trivial
    is_labelled = all(UNLABELLED not in utterance.labels.phones for utterance in utterances)
    model = score(utterances, predicted.ema)
    scores: dict[str, Any] = model.by_name(channels) | {
        "utterances": len(utterances),
        "frames": sum(len(utterance.ema) for utterance in utterances),
        "phones": phone_errors(utterances, predicted.ema) if is_labelled else {},
        "baselines": trivial,
        "variants": {name: summary(mm) for name, mm in predicted.variants.items()},
    }
    # The papers leave the velum out of their means, since it hardly moves.
    others = [column for column, name in enumerate(channels) if coil_of(name) != "velum"]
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
