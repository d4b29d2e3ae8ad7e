"""One experiment's results, which the terminal, RESULTS.md and the report all show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from p2a_plugin.evaluation.baselines import Baselines
from p2a_plugin.evaluation.metrics import phone_errors, score
from p2a_plugin.evaluation.published import Published
from p2a_plugin.formats.records import Utterance


@dataclass(frozen=True)
class SetResult:
    name: str
    channels: tuple[str, ...]
    utterances: Sequence[Utterance]  # without outer silence
    predictions: Sequence[np.ndarray]
    # The contents of scores.json.
    scores: dict[str, Any]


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
    predictions: Sequence[np.ndarray],
    baselines: Baselines,
) -> dict[str, Any]:
    """The figures of scores.json."""

    def summary(trajectories: Sequence[np.ndarray]) -> dict[str, Any]:
        scores = score(utterances, trajectories)
        by_name = {name: scores.channel(column) for column, name in enumerate(channels)}
        return {**scores.overall(), "channels": by_name}

    return summary(predictions) | {
        "utterances": len(utterances),
        "frames": sum(len(each.ema) for each in utterances),
        "phones": phone_errors(utterances, predictions),
        "baselines": {
            "phone_mean": summary([baselines.phone_mean(each) for each in utterances])
            | {"smoothing_ms": baselines.smoothing_ms},
            "training_mean": summary([baselines.training_mean(each) for each in utterances]),
        },
    }
