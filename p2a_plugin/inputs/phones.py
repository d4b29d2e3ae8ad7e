"""What a network may be told of each frame's phone, besides which phone it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import TimedPhones
from p2a_plugin.inputs.units import Units
from p2a_plugin.phonetics.phone_sets import PhoneSet
from p2a_plugin.phonetics.timed_phones import Vocabulary

KINDS = "features", "timing", "units"
FEATURE_COUNT = 24
TIMING = "log duration", "place in the phone", "near the start", "near the end"
# Frames: a typical phone, and how long an utterance's start and end are felt.
TYPICAL_PHONE, EDGE = 15.0, 40.0


def phone_input_kinds(config: Mapping[str, Any], source: object) -> list[str]:
    kinds = config.get("phone_inputs") or []
    if not isinstance(kinds, list) or not all(kind in KINDS for kind in kinds):
        raise UserError(f"{source}: phone_inputs lists some of {', '.join(KINDS)}, not {kinds!r}.")
    return [kind for kind in KINDS if kind in kinds]


def phonological_features(phone: str, phone_set: PhoneSet) -> list[float]:
    """PanPhon's (Mortensen et al., 2016) as -1, 0 or 1, or a diphthong's mean. 0 if unknown."""
    # PanPhon spells r-coloured vowels with a hook.
    ipa = phone_set.ipa(phone).replace("ɚ", "ə˞").replace("ɝ", "ɜ˞")
    table = _panphon()
    segments = table.word_to_vector_list(ipa, numeric=True) if table.validate_word(ipa) else []
    return np.mean(segments or [[0] * FEATURE_COUNT], 0)[:FEATURE_COUNT].round(3).tolist()


@cache
def _panphon() -> Any:
    import panphon  # takes seconds, so a model stores its own phones' features

    return panphon.FeatureTable()


@dataclass(frozen=True)
class PhoneInputs:
    tokens: Sequence[str]
    kinds: Sequence[str]
    # Of each token, if `kinds` has features.
    features: Sequence[Sequence[float]] = field(default_factory=list)
    units: Units | None = None

    @cached_property
    def names(self) -> list[str]:
        """Of the columns. Phones go by their IPA, so that two corpora's columns can be matched."""
        names = [f"phone {self._phone_set.ipa(token) or token}" for token in self.tokens[1:]]
        names += [f"feature {n}" for n in range(FEATURE_COUNT)] * ("features" in self.kinds)
        names += TIMING * ("timing" in self.kinds)
        return names + [f"unit {name}" for name in (self.units.names if self.units else ())]

    @cached_property
    def table(self) -> np.ndarray:
        """Float32 [tokens, columns] before timing. An unknown phone is a mix of the known ones."""
        known = len(self.tokens) - 1
        identity = np.vstack([np.full(known, 1 / known), np.eye(known)])
        return np.hstack([identity, np.reshape(self.features, (known + 1, -1))], dtype=np.float32)

    def frames(self, labels: TimedPhones) -> np.ndarray:
        """Float32 [frames, columns]."""
        numbers = self._vocabulary.numbers(labels.phones)
        rows = self.table[numbers]
        for place in np.flatnonzero(numbers == 0) if "features" in self.kinds else ():
            rows[place, -FEATURE_COUNT:] = phonological_features(
                labels.phones[place], self._phone_set
            )
        parts = [rows.repeat(labels.durations, 0)]
        if "timing" in self.kinds:
            parts.append(_timing(labels))
        if self.units:
            one_hot = np.eye(len(self.units.names), dtype=np.float32)[self.units.of(numbers)]
            parts.append(one_hot.repeat(labels.durations, 0))
        return np.hstack(parts, dtype=np.float32)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokens)

    @cached_property
    def _phone_set(self) -> PhoneSet:
        return PhoneSet.of(self.tokens)


def _timing(labels: TimedPhones) -> np.ndarray:
    """[frames, 4], as TIMING names them."""
    frame = np.arange(labels.frame_count)
    length, first = (np.repeat(n, labels.durations) for n in (labels.durations, labels.edges[:-1]))
    place = 2 * (frame - first + 0.5) / length - 1
    near = np.exp(-frame / EDGE)
    return np.column_stack([np.log(length / TYPICAL_PHONE), place, near, near[::-1]])
