"""Phonological features, from PanPhon (Mortensen et al., 2016)."""

import re
import unicodedata
from functools import cache
from typing import Any

import numpy as np

from p2a_plugin.phonetics.phone_sets import TIE, PhoneSet

FEATURE_COUNT = 24
# PanPhon spells r-coloured vowels with a hook, and knows no ligatures.
_LIGATURES = {"ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz", "ʨ": "tɕ", "ʥ": "dʑ"}
_RESPELLINGS = str.maketrans({"ɚ": "ə˞", "ɝ": "ɜ˞", ":": "ː", **_LIGATURES})
_STRESS_AND_TONE = re.compile(r"[ˈˌ˥˦˧˨˩\d]")


def phonological_features(phone: str, phone_set: PhoneSet) -> list[float]:
    """Return the phone's FEATURE_COUNT features, each -1, 0 or 1, or all 0 if it is unknown.

    An affricate is one segment, and a diphthong is the mean of its vowels. Stress, tone and
    diacritics that PanPhon lacks are left out.
    """
    table = _panphon()
    ipa = _STRESS_AND_TONE.sub("", phone_set.ipa(phone).translate(_RESPELLINGS))
    spelt = ""
    for sign in unicodedata.normalize("NFD", ipa):
        if spelt and table.seg_known(spelt + TIE + sign):
            spelt += TIE + sign
        elif unicodedata.category(sign) not in ("Mn", "Lm") or table.validate_word(spelt + sign):
            spelt += sign
    segments = table.word_to_vector_list(spelt, numeric=True) if table.validate_word(spelt) else []
    return np.mean(segments or [[0] * FEATURE_COUNT], 0)[:FEATURE_COUNT].round(3).tolist()


@cache
def _panphon() -> Any:
    import panphon  # takes seconds, so a model stores its own phones' features

    return panphon.FeatureTable()
