"""Faults across a speaker's recordings: re-attached coils, drift, and a moving head."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from p2a_plugin.core.means import known_mean, utterance_means
from p2a_plugin.core.records import FRAME_RATE, Utterance, coil_of
from p2a_plugin.corpora.drift import trend
from p2a_plugin.phonetics.phone_means import mean_positions

# Utterances on each side of a possible jump: at most, and at least.
_WINDOW, _SHORTEST = 15, 4
_SMALLEST_JUMP_MM, _JUMP_STANDARD_ERRORS = 1.0, 6.0
_SMALLEST_DRIFT_MM = 2.0
_HEAD_MOVEMENT_MM = 1.5
# From the median absolute deviation to the standard deviation of a Gaussian.
_ROBUST_SCALE = 1.483


@dataclass(frozen=True)
class Jump:
    # The first utterance after it.
    place: int
    channel: int
    size_mm: float


@dataclass(frozen=True)
class Session:
    speaker: str
    channels: Sequence[str]
    # In recording order, without outer silence.
    utterances: Sequence[Utterance]

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each id's last number if these rise, and else its place in the order, from 1."""
        found = [re.findall(r"[0-9]{1,9}", utterance.name) for utterance in self.utterances]
        own = np.array([int(digits[-1]) if digits else -1 for digits in found])
        return own if own[0] >= 0 and (np.diff(own) > 0).all() else np.arange(len(own)) + 1

    @cached_property
    def means(self) -> np.ndarray:
        return utterance_means(utterance.ema for utterance in self.utterances)

    @cached_property
    def _postures(self) -> tuple[np.ndarray, np.ndarray]:
        """Mean positions less what the phones explain: of each utterance, and of each second."""
        _, usual = mean_positions(self.utterances)
        by_utterance, by_second = [], []
        for utterance in self.utterances:
            expected = np.repeat(
                [usual[phone] for phone in utterance.labels.phones], utterance.labels.durations, 0
            )
            rest = utterance.ema - expected
            parts = np.array_split(rest, max(1, len(rest) // FRAME_RATE))
            by_utterance.append(known_mean(rest))
            by_second.append(utterance_means(parts))
        return np.array(by_utterance), np.concatenate(by_second)

    @cached_property
    def jumps(self) -> list[Jump]:
        """The jumps in recording order. Where both channels of a coil jump, the larger counts."""
        found = [
            Jump(place, column, size)
            for column, values in enumerate(self._postures[0].T)
            for place, size in _steps(values)
        ]
        kept: list[Jump] = []
        for jump in sorted(found, key=lambda jump: -abs(jump.size_mm)):
            coil = coil_of(self.channels[jump.channel])
            near = (other for other in kept if abs(other.place - jump.place) < _SHORTEST)
            if all(coil_of(self.channels[other.channel]) != coil for other in near):
                kept.append(jump)
        return sorted(kept, key=lambda jump: jump.place)

    def drifts(self) -> Iterator[tuple[str, float]]:
        """The channels without a jump whose trend wanders, and how far."""
        jumping = {coil_of(self.channels[jump.channel]) for jump in self.jumps}
        for channel, values in zip(self.channels, self._postures[0].T, strict=True):
            if len(values := values[np.isfinite(values)]) < 2 * _SHORTEST:
                continue
            # Chance alone moves the trend by about the scatter of single utterances.
            span = float(np.ptp(trend(values[:, None])))
            if span > max(_SMALLEST_DRIFT_MM, 2 * _scatter(values)) and (
                coil_of(channel) not in jumping
            ):
                yield channel, span

    def head_movement(self) -> Iterator[tuple[str, float]]:
        """The axes along which all coils move together, and that movement's deviation in mm."""
        # The tongue's coils move together in any case.
        if all(name.startswith("tongue") for name in self.channels):
            return
        for axis in "xy":
            values = self._postures[1][:, [name.endswith(axis) for name in self.channels]]
            values = values[np.isfinite(values).all(1)]
            if values.shape[1] > 1 and len(values) > 2 * _SHORTEST:
                shared = np.sqrt(max(np.cov(values.T).min(), 0))
                if shared > _HEAD_MOVEMENT_MM:
                    yield axis, float(shared)


def _scatter(values: np.ndarray) -> float:
    """The deviation between utterances, from neighbours, so that neither jumps nor drift count."""
    return float(_ROBUST_SCALE * np.median(np.abs(np.diff(values))) / np.sqrt(2))


def _steps(values: np.ndarray) -> Iterator[tuple[int, float]]:
    """The places where a series steps to a new level and stays there, with each step's size."""
    places = np.flatnonzero(np.isfinite(values))
    if len(values := values[places]) < 2 * _SHORTEST:
        return
    scatter, candidates = _scatter(values), []
    for split in range(_SHORTEST, len(values) - _SHORTEST + 1):
        before, after = values[max(0, split - _WINDOW) : split], values[split : split + _WINDOW]
        error = np.sqrt(1 / len(before) + 1 / len(after))
        least = max(_SMALLEST_JUMP_MM, _JUMP_STANDARD_ERRORS * scatter * error)
        if abs(change := after.mean() - before.mean()) > least:
            size = float(np.median(after) - np.median(before))
            if abs(size) > least and _is_abrupt(before, after):
                candidates.append((abs(change) / error, split, size))
    taken: list[int] = []
    for _, split, size in sorted(candidates, reverse=True):
        if all(abs(split - other) >= _WINDOW for other in taken):
            taken.append(split)
            yield int(places[split]), size


def _is_abrupt(before: np.ndarray, after: np.ndarray) -> bool:
    """Two levels fit clearly better than one slope, which is what drift looks like."""
    both = np.concatenate([before, after])
    places = np.arange(len(both))
    sloped = both - np.polyval(np.polyfit(places, both, 1), places)
    return bool(before.var() * len(before) + after.var() * len(after) < 0.8 * sloped @ sloped)
