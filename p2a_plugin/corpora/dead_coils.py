"""Coils that report a position without measuring one. Their samples become drop-outs."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.means import known_mean
from p2a_plugin.core.records import FRAME_RATE, Seconds, Track, Utterance, coil_of
from p2a_plugin.corpora.geometry import mouth_faults
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.phonetics.timed_phones import trim_silence

log = logging.getLogger(__name__)

# A live coil repeats its position for a moment at most, and does not then leap.
_LONGEST_HOLD: Seconds = 0.5
_LONGEST_HOLD_BEFORE_LEAP: Seconds = 0.04
_LEAP_MM = 2.0
# Without noise, a coil on the head has a standard deviation below this, and an upper lip above.
# In one utterance, a coil has stopped if it also keeps below this share of its usual movement.
_STILL_MM, _STOPPED_SHARE = 0.2, 0.1
# An utterance in which no coil moves this much shows nothing about any of them.
_SPEAKING_MM = 1.0
# Frames this far apart share their movement, but not their noise.
_NOISE_LAG = 3


def frozen_samples(times: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return bool [samples]: where a coil's [samples, axes] mm stick, or leap to the origin."""
    steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    starts = np.flatnonzero(np.r_[True, steps != 0])
    ends = np.r_[starts[1:], len(positions)] - 1
    held, leaps = times[ends] - times[starts], np.r_[0, steps, 0] > _LEAP_MM
    leaping = leaps[starts] | leaps[ends + 1]
    stuck = held >= np.where(leaping, _LONGEST_HOLD_BEFORE_LEAP, _LONGEST_HOLD)
    radius = np.linalg.norm(positions, axis=1)
    passes_origin = ((radius > 0) & (radius < _LEAP_MM)).any()
    return np.repeat(stuck, ends - starts + 1) | ((radius == 0) & ~passes_origin)


def without_frozen_samples(track: Track) -> tuple[Track, set[str]]:
    """Return the track with NaN at its frozen samples, and the coils that had any."""
    values, coils = track.values.copy(), set()
    for coil, columns in _coil_columns(track.channels).items():
        if len(values) and (frozen := frozen_samples(track.times, values[:, columns])).any():
            values[np.ix_(frozen, columns)] = np.nan
            coils.add(coil)
    return replace(track, values=values), coils


def without_dead_coils(
    data: DataFolder, frozen: Mapping[str, Collection[str]] | None = None
) -> DataFolder:
    """Make drop-outs of frozen and motionless coils, and name them in a warning.

    A coil that is dead throughout is left out. `frozen` gives, by id, the coils whose frozen
    samples were already taken out before resampling.
    """
    columns, motionless = _coil_columns(data.channels), _motionless(data)
    dead_in, utterances = defaultdict(list), []
    for utterance in data.utterances:
        times = np.arange(len(utterance.ema)) / FRAME_RATE
        track, coils = without_frozen_samples(Track(data.path, times, utterance.ema, data.channels))
        for coil in motionless[utterance.name]:
            track.values[:, columns[coil]] = np.nan
        changed = coils | motionless[utterance.name]
        utterances.append(replace(utterance, ema=track.values) if changed else utterance)
        for coil in changed.union((frozen or {}).get(utterance.name, ())):
            dead_in[coil].append(utterance.name)
    kept = list(data.channels)
    speakers = {utterance.name: utterance.speaker for utterance in utterances}
    for coil, names in sorted(dead_in.items()):
        if all(np.isnan(utterance.ema[:, columns[coil]]).all() for utterance in utterances):
            log.warning("%s: the coil %s never moves, and is left out.", data.path, coil)
            kept = [channel for channel in kept if coil_of(channel) != coil]
            continue
        alive = {u.speaker for u in utterances if not np.isnan(u.ema[:, columns[coil]]).all()}
        if lacking := sorted({speakers[name] for name in names} - alive):
            message = "%s: the coil %s never moves for %s, and is left out there."
            log.warning(message, data.path, coil, first_few(lacking))
        if names := [name for name in names if speakers[name] in alive]:
            message = "%s: the coil %s is dead, stuck or at (0, 0) in %s. That is a drop-out."
            log.warning(message, data.path, coil, first_few(names))
    if not kept:
        raise UserError(f"{data.path}: no coil moves along all of its axes.")
    return replace(data, utterances=tuple(utterances)).select(kept) if dead_in else data


def checked_positions(data: DataFolder) -> DataFolder:
    """Apply stage 1's rules to measured positions: mask dead coils, refuse an impossible mouth."""
    data = without_dead_coils(data)
    by_source = {f"{data.path}: {utterance.name}": utterance for utterance in data.utterances}
    if faults := list(mouth_faults(data.channels, by_source)):
        raise UserError(first_few(faults, separator="\n"))
    return data


def _coil_columns(channels: Sequence[str]) -> dict[str, list[int]]:
    columns = defaultdict(list)
    for column, channel in enumerate(channels):
        columns[coil_of(channel) or channel].append(column)
    return dict(columns)


def _motionless(data: DataFolder) -> dict[str, set[str]]:
    """For each id, the coils that stand still, but for noise, while the speaker talks."""
    columns = _coil_columns(data.channels)
    speakers: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for utterance in data.utterances:
        speakers[utterance.speaker][utterance.name] = _movement(utterance, columns)
    found: dict[str, set[str]] = {}
    for movements in speakers.values():
        table = np.array(list(movements.values()))
        speaking = (table > _SPEAKING_MM).any(1)
        still = np.zeros(table.shape, bool)
        for number, movement in enumerate(table.T):
            if (judged := speaking & np.isfinite(movement)).any():
                usual = np.percentile(movement[judged], 90)
                stopped = judged & (movement < min(_STILL_MM, _STOPPED_SHARE * usual))
                still[:, number] = stopped | (usual < _STILL_MM)
        for name, row in zip(movements, still, strict=True):
            found[name] = {coil for coil, is_still in zip(columns, row, strict=True) if is_still}
    return found


def _movement(utterance: Utterance, columns: Mapping[str, list[int]]) -> np.ndarray:
    """Return [coils] mm: the standard deviation in speech, less noise, of the liveliest axis.

    It is 0 if one axis is constant, and NaN if there are too few positions to tell.
    """
    ema = trim_silence(utterance).ema
    centred = ema - known_mean(ema)
    deviation = np.sqrt(known_mean(centred[_NOISE_LAG:] * centred[:-_NOISE_LAG]).clip(0))
    deviation[np.isfinite(ema).sum(0) < _LONGEST_HOLD * FRAME_RATE] = np.nan
    constant = (known_mean(np.abs(centred)) < 1e-6) & np.isfinite(deviation)
    return np.array([deviation[own].max() * ~constant[own].any() for own in columns.values()])
