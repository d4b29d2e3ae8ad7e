"""How long each phone lasts, given its neighbours and its distance from a pause."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median, median_low

import numpy as np

from p2a_plugin.core.records import FRAME_RATE, SILENCE, TimedPhones
from p2a_plugin.phonetics.timed_phones import is_silence

_PENALTIES = (3.0, 10.0, 30.0, 100.0, 300.0, 1e4)
_FARTHEST_FROM_PAUSE = 6
_SHORTEST_SHARE = 0.3
# A phone this many times longer than is typical is a fault in the labels.
_OUTLIER_RATIO = 8

# A phone, its length in frames, and the names of its context's effects.
type _Row = tuple[str, int, list[str]]


@dataclass(frozen=True)
class Durations:
    """A phone's mean length, times one plus the effects of its context, by ridge regression."""

    mean_frames: dict[str, float]
    effects: dict[str, float]

    @classmethod
    def fit(cls, train: Sequence[TimedPhones], valid: Sequence[TimedPhones]) -> "Durations":
        """Fit to `train`, with the penalty that suits `valid`. Pauses and outliers are left out."""
        from scipy.sparse import csr_array  # only training needs it

        rows = _spoken(train)
        typical = median(frames for _, frames, _ in rows)
        # A phone that is always long is no outlier, but one token cannot vouch for itself.
        lengths = _lengths(rows)
        usual = {phone: median_low(lengths[phone]) for phone in lengths if len(lengths[phone]) > 1}

        def is_plausible(row: _Row) -> bool:
            return row[1] <= _OUTLIER_RATIO * max(typical, usual.get(row[0], 0))

        rows = list(filter(is_plausible, rows))
        held_out = list(filter(is_plausible, _spoken(valid)))
        means = {phone: float(np.mean(frames)) for phone, frames in sorted(_lengths(rows).items())}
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

        return min(map(ridge, _PENALTIES), key=lambda model: model._squared_error(held_out))

    def without_context(self) -> "Durations":
        return Durations(self.mean_frames, {})

    def frames(self, phones: Sequence[str]) -> list[float]:
        """Return the length in frames of each phone that is no silence."""
        return [self._length(phone, context) for phone, context in _contexts(phones)]

    def rmse_ms(self, utterances: Sequence[TimedPhones]) -> float:
        """Return the root mean square error in ms over all spoken phones, outliers included."""
        rows = _spoken(utterances, shortest=0)
        return float(np.sqrt(np.divide(self._squared_error(rows), len(rows)))) * 1000 / FRAME_RATE

    def _length(self, phone: str, context: list[str]) -> float:
        mean = self.mean_frames.get(phone) or float(np.mean(list(self.mean_frames.values())))
        return mean * max(1 + sum(self.effects.get(name, 0) for name in context), _SHORTEST_SHARE)

    def _squared_error(self, rows: Sequence[_Row]) -> float:
        return sum((self._length(phone, context) - frames) ** 2 for phone, frames, context in rows)


def _spoken(utterances: Sequence[TimedPhones], shortest: int = 1) -> list[_Row]:
    """Return a row for each phone that is no silence and has at least `shortest` frames."""
    rows = []
    for labels in utterances:
        pairs = zip(labels.phones, labels.durations, strict=True)
        lengths = (frames for phone, frames in pairs if not is_silence(phone))
        for frames, (phone, context) in zip(lengths, _contexts(labels.phones), strict=True):
            if frames >= shortest:
                rows.append((phone, frames, context))
    return rows


def _lengths(rows: Sequence[_Row]) -> dict[str, list[int]]:
    lengths = defaultdict(list)
    for phone, frames, _ in rows:
        lengths[phone].append(frames)
    return lengths


def _contexts(phones: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    padded = [SILENCE, *(SILENCE if is_silence(phone) else phone for phone in phones), SILENCE]
    pauses = [place for place, phone in enumerate(padded) if phone == SILENCE]
    for start, end in pairwise(pauses):
        for place in range(start + 1, end):
            since, until = (min(gap, _FARTHEST_FROM_PAUSE) for gap in (place - start, end - place))
            before, phone, after = padded[place - 1 : place + 2]
            distances = f"{since} from a pause", f"{until} to a pause"
            yield phone, [f"is {phone}", f"after {before}", f"before {after}", *distances]
