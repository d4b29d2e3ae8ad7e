"""Scores of what phoneticians measure, and of the closures in stops, which RMSE can hide."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
        anatomy = Anatomy.fit(channels, np.concatenate([each.ema for each in train]))
        if (trace := read_palates(data.path).get(train[0].speaker)) is not None:
            along = np.unique(trace[:, 0], return_index=True)[1]
            anatomy = replace(anatomy, palate=trace[along].tolist())
        blank = cls(
            channels,
            anatomy,
            PhoneSet.of(phone_set(each.labels for each in train), data.phone_set),
            {},
        )
        measured = [constrictions(channels, each.ema, anatomy) for each in train]
        narrowest = blank._narrowest(train, measured, measured)
        return replace(blank, closed_mm={n: _limit(each[0]) for n, each in narrowest.items()})

    def scores(
        self, utterances: Sequence[Utterance], predictions: Sequence[np.ndarray]
    ) -> dict[str, Any]:
        theirs = [self._measure(each.ema) for each in utterances]
        ours = [self._measure(mm) for mm in predictions]
        as_columns = [[np.column_stack(list(n.values())) for n in side] for side in (theirs, ours)]
        references = [replace(n, ema=ema) for n, ema in zip(utterances, as_columns[0], strict=True)]
        scores, measures = score(references, as_columns[1]), {}
        for column, name in enumerate(ours[0]):
            figures, unit = scores.channel(column), "mm/s" if _is_rate(name) else "mm"
            measures[name] = {
                "unit": unit,
                "rmse": figures["rmse_mm"],
                "pearson": figures["pearson"],
            }
        closures = {
            place: {
                "measure": self._measure_of[place],
                "stops": len(reference),
                "closed_mm": self.closed_mm[place],
                "reference_closed": float(np.mean(reference <= self.closed_mm[place])),
                "closed": float(np.mean(predicted <= self.closed_mm[place])),
                "frames_closed": self._share_of_frames(theirs, place),
                "undershoot_mm": float(np.mean(predicted - reference)),
            }
            for place, (reference, predicted) in self._narrowest(utterances, theirs, ours).items()
            if place in self.closed_mm
        }
        return {"measures": measures, "closures": closures}

    def _share_of_frames(self, measured: list[_Measures], place: str) -> float:
        mm = np.concatenate([each[self._measure_of[place]] for each in measured])
        return float(np.mean(mm[~np.isnan(mm)] <= self.closed_mm[place]))

    def _measure(self, mm: np.ndarray) -> _Measures:
        return constrictions(self.channels, mm, self.anatomy) | velocities(self.channels, mm)

    @property
    def _measure_of(self) -> dict[str, str]:
        """A lone tongue coil stands for neither end of the tongue, unless it is named the tip."""
        rest = self.anatomy.rest
        tongue = sorted(filter(is_tongue, rest), key=lambda coil: rest[coil][0])
        ends = {"tongue tip": tongue[0], "tongue back": tongue[-1]} if len(tongue) > 1 else {}
        ends |= {"tongue tip": "tongue_tip"} if "tongue_tip" in rest else {}
        return {"lips": "lip_aperture"} | {n: f"{coil}_to_palate" for n, coil in ends.items()}

    def _narrowest(
        self, utterances: Sequence[Utterance], theirs: list[_Measures], ours: list[_Measures]
    ) -> dict[str, np.ndarray]:
        """[2, stops] mm by place: the least distance in each stop that has no drop-out."""
        places = {n: self.phones.stop_place(n) for n in phone_set(u.labels for u in utterances)}
        names, found = self._measure_of, defaultdict[str, list[list[float]]](list)
        for utterance, *sides in zip(utterances, theirs, ours, strict=True):
            labels = utterance.labels
            for phone, length, end in zip(
                labels.phones, labels.durations, labels.edges[1:], strict=True
            ):
                place = places.get(phone) or ""
                if length and names.get(place) in sides[0]:
                    pair = [side[names[place]][end - length : end].min() for side in sides]
                    found[place] += [] if np.isnan(pair[0]) else [pair]
        return {place: np.array(found[place]).T for place in names if found[place]}


def _limit(narrowest_mm: np.ndarray) -> float:
    """Without outliers: one wrong label in a sentence that is often repeated would set it."""
    lower, upper = np.quantile(narrowest_mm, [0.25, 0.75])
    usual = narrowest_mm[narrowest_mm <= upper + 1.5 * (upper - lower)]
    return float(np.quantile(usual, _CLOSING_SHARE))


def _is_rate(measure: str) -> bool:
    return measure.endswith(("_velocity", "_speed"))
