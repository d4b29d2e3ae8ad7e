"""Scores of what phoneticians measure, and of the closures in stops, which RMSE can hide."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from p2a_plugin.core.records import Utterance
from p2a_plugin.evaluation.metrics import score
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.palates import read_palates
from p2a_plugin.phonetics.measures import Anatomy, constrictions, is_tongue, velocities
from p2a_plugin.phonetics.phone_sets import PhoneSet
from p2a_plugin.phonetics.timed_phones import phone_set, trim_silence

# A stop closes if it comes as near as this share of the speaker's own stops do.
_CLOSING_SHARE = 0.9

type _Measures = dict[str, np.ndarray]


@dataclass(frozen=True)
class Phonetics:
    channels: Sequence[str]
    anatomy: Anatomy
    phones: PhoneSet
    # By place of the stop.
    closed_mm: dict[str, float]

    @classmethod
    def fit(cls, data: DataFolder) -> "Phonetics":
        """Fit one speaker's utterances. A palate trace in their folder replaces the estimate."""
        channels, train = data.channels, [trim_silence(utterance) for utterance in data.utterances]
        anatomy = Anatomy.fit(channels, np.concatenate([utterance.ema for utterance in train]))
        if (trace := read_palates(data.path).get(train[0].speaker)) is not None:
            along = np.unique(trace[:, 0], return_index=True)[1]
            anatomy = replace(anatomy, palate=trace[along].tolist())
        phones = PhoneSet.of(phone_set(utterance.labels for utterance in train), data.phone_set)
        measured = [constrictions(channels, utterance.ema, anatomy) for utterance in train]
        narrowest = cls(channels, anatomy, phones, {})._narrowest(train, measured, measured)
        limits = {place: _limit(mm[0]) for place, mm in narrowest.items()}
        return cls(channels, anatomy, phones, limits)

    def scores(
        self, utterances: Sequence[Utterance], predictions: Sequence[np.ndarray]
    ) -> dict[str, Any]:
        recorded = [self._measure(utterance.ema) for utterance in utterances]
        modelled = [self._measure(mm) for mm in predictions]
        references = [
            replace(utterance, ema=_as_matrix(measures))
            for utterance, measures in zip(utterances, recorded, strict=True)
        ]
        scores, measures = score(references, list(map(_as_matrix, modelled))), {}
        for column, name in enumerate(modelled[0]):
            rmse, pearson = (scores.channel(column)[key] for key in ("rmse_mm", "pearson"))
            unit = "mm/s" if name.endswith(("_velocity", "_speed")) else "mm"
            measures[name] = {"unit": unit, "rmse": rmse, "pearson": pearson}
        narrowest = self._narrowest(utterances, recorded, modelled)
        closures = {
            place: {
                "measure": self._measure_of[place],
                "stops": len(reference),
                "closed_mm": self.closed_mm[place],
                "reference_closed": float(np.mean(reference <= self.closed_mm[place])),
                "closed": float(np.mean(predicted <= self.closed_mm[place])),
                "frames_closed": self._share_of_frames(recorded, place),
                "undershoot_mm": float(np.mean(predicted - reference)),
            }
            for place, (reference, predicted) in narrowest.items()
            if place in self.closed_mm
        }
        return {"measures": measures, "closures": closures}

    def _share_of_frames(self, measured: list[_Measures], place: str) -> float:
        mm = np.concatenate([measures[self._measure_of[place]] for measures in measured])
        return float(np.mean(mm[~np.isnan(mm)] <= self.closed_mm[place]))

    def _measure(self, mm: np.ndarray) -> _Measures:
        return constrictions(self.channels, mm, self.anatomy) | velocities(self.channels, mm)

    @property
    def _measure_of(self) -> dict[str, str]:
        """The measure of each place's closures. A lone tongue coil counts only as `tongue_tip`."""
        rest = self.anatomy.rest
        tongue = sorted(filter(is_tongue, rest), key=lambda coil: rest[coil][0])
        ends = {"tongue tip": tongue[0], "tongue back": tongue[-1]} if len(tongue) > 1 else {}
        ends |= {"tongue tip": "tongue_tip"} if "tongue_tip" in rest else {}
        to_palate = {place: f"{coil}_to_palate" for place, coil in ends.items()}
        return {"lips": "lip_aperture"} | to_palate

    def _narrowest(
        self, utterances: Sequence[Utterance], recorded: list[_Measures], modelled: list[_Measures]
    ) -> dict[str, np.ndarray]:
        """Return [2, stops] mm by place: both sides' least distance in stops without drop-outs."""
        phones = phone_set(utterance.labels for utterance in utterances)
        places = {phone: self.phones.stop_place(phone) for phone in phones}
        names, found = self._measure_of, defaultdict[str, list[list[float]]](list)
        for utterance, *sides in zip(utterances, recorded, modelled, strict=True):
            labels = utterance.labels
            for phone, (start, end) in zip(labels.phones, pairwise(labels.edges), strict=True):
                place = places.get(phone) or ""
                if start < end and names.get(place) in sides[0]:
                    pair = [side[names[place]][start:end].min() for side in sides]
                    found[place] += [] if np.isnan(pair[0]) else [pair]
        return {place: np.array(found[place]).T for place in names if found[place]}


def _limit(narrowest_mm: np.ndarray) -> float:
    """Return the distance that counts as closed. Outliers are left out, as wrong labels."""
    lower, upper = np.quantile(narrowest_mm, [0.25, 0.75])
    usual = narrowest_mm[narrowest_mm <= upper + 1.5 * (upper - lower)]
    return float(np.quantile(usual, _CLOSING_SHARE))


def _as_matrix(measures: _Measures) -> np.ndarray:
    return np.column_stack(list(measures.values()))
