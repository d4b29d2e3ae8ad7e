"""How long each phone lasts, given its neighbours and its distance from a pause."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from p2a_plugin.core.records import FRAME_RATE, SILENCE, TimedPhones
from p2a_plugin.phonetics.timed_phones import is_silence

_PENALTIES = (3.0, 10.0, 30.0, 100.0, 300.0, 1e4)
_FARTHEST_FROM_PAUSE = 6
_SHORTEST_SHARE = 0.3


@dataclass(frozen=True)
class Durations:
    """A phone's mean length, times one plus the effects of its context, by ridge regression."""

    mean_frames: dict[str, float]
    effects: dict[str, float]

    @classmethod
    def fit(cls, train: Sequence[TimedPhones], valid: Sequence[TimedPhones]) -> "Durations":
        """The validation set chooses the penalty. Pauses are not modelled."""
        from scipy.sparse import csr_array  # only training needs it

        rows = [row for each in train for row in _spoken(each)]
        lengths = defaultdict(list)
        for phone, frames, _ in rows:
            lengths[phone].append(frames)
        means = {phone: float(np.mean(each)) for phone, each in sorted(lengths.items())}
        names = sorted({name for _, _, context in rows for name in context})
        numbers = {name: number for number, name in enumerate(names)}
        columns = np.array([[numbers[name] for name in context] for _, _, context in rows])
        starts = np.arange(len(rows) + 1) * columns.shape[1]
        design = csr_array((np.ones(columns.size), columns.ravel(), starts))
        excess = np.array([frames / means[phone] - 1 for phone, frames, _ in rows])
        gram, moments = (design.T @ design).toarray(), design.T @ excess

        def ridge(penalty: float) -> "Durations":
            effects = np.linalg.solve(gram + penalty * np.eye(len(names)), moments)
            return cls(means, dict(zip(names, effects.round(5).tolist(), strict=True)))

        return min(map(ridge, _PENALTIES), key=lambda each: each.rmse_ms(valid))

    def without_context(self) -> "Durations":
        return Durations(self.mean_frames, {})

    def frames(self, phones: Sequence[str]) -> list[float]:
        """For each phone that is no silence."""
        unseen = float(np.mean(list(self.mean_frames.values())))
        return [
            self.mean_frames.get(phone, unseen)
            * max(1 + sum(self.effects.get(name, 0) for name in context), _SHORTEST_SHARE)
            for phone, context in _contexts(phones)
        ]

    def rmse_ms(self, utterances: Sequence[TimedPhones]) -> float:
        true = [n for each in utterances for phone, n in _pairs(each) if not is_silence(phone)]
        predicted = [frames for each in utterances for frames in self.frames(each.phones)]
        return float(np.sqrt(np.mean(np.subtract(predicted, true) ** 2))) * 1000 / FRAME_RATE


def _pairs(labels: TimedPhones) -> Iterator[tuple[str, int]]:
    return zip(labels.phones, labels.durations, strict=True)


def _spoken(labels: TimedPhones) -> Iterator[tuple[str, int, list[str]]]:
    lengths = (frames for phone, frames in _pairs(labels) if not is_silence(phone))
    for frames, (phone, context) in zip(lengths, _contexts(labels.phones), strict=True):
        if frames:
            yield phone, frames, context


def _contexts(phones: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    padded = [SILENCE, *(SILENCE if is_silence(each) else each for each in phones), SILENCE]
    pauses = [place for place, phone in enumerate(padded) if phone == SILENCE]
    for start, end in zip(pauses, pauses[1:], strict=False):
        for place in range(start + 1, end):
            since, until = (min(n, _FARTHEST_FROM_PAUSE) for n in (place - start, end - place))
            before, phone, after = padded[place - 1 : place + 2]
            distances = f"{since} from a pause", f"{until} to a pause"
            yield phone, [f"is {phone}", f"after {before}", f"before {after}", *distances]
