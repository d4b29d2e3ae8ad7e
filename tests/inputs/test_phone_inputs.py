import numpy as np
import pytest

from p2a_plugin.core.records import TimedPhones
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.phones import Phones
from p2a_plugin.inputs.units import Units
from p2a_plugin.phonetics.features import phonological_features
from p2a_plugin.phonetics.phone_sets import PhoneSet
from tests.phone_sets import SETS

TOKENS = ["<unk>", "a", "p", "s"]


@pytest.mark.parametrize("name", SETS)
def test_each_set_is_recognised_and_every_phone_has_features(name):
    phones = PhoneSet.of(SETS[name])
    assert phones.name == {"demo": "arpabet"}.get(name, name)
    assert all(any(phonological_features(each, phones)) for each in SETS[name])


def test_columns():
    inputs = Phones(phone_inputs=["features", "timing"], phone_set="ipa")
    inputs = inputs.with_tokens("\n".join(TOKENS).encode())
    rows = inputs.rows(Source(TimedPhones(("p", "b", "a"), (2, 1, 30))), slice(0, 33))
    assert rows.shape == (33, len(inputs.columns))
    np.testing.assert_allclose(rows[[1, 2, 3], :3], [[0, 1, 0], [1 / 3] * 3, [1, 0, 0]])
    # The unseen /b/ differs from /p/ in voicing alone.
    assert np.count_nonzero(rows[1, 3:27] - rows[2, 3:27]) == 1
    np.testing.assert_allclose(
        rows[1, 27:], [np.log(2 / 15), 0.5, np.exp(-1 / 40), np.exp(-31 / 40)], 1e-6
    )


def test_a_frequent_run_of_phones_becomes_one_unit():
    said = [Source(TimedPhones(tuple(n), (1,) * len(n))) for n in ("spa", "asp", "spsp", "paa")]
    units = Units(token_list=TOKENS, unit_count=1)
    units = units.with_tokens(units.make_tokens(said))
    found = [units.columns[n].removeprefix("unit ") for n in units.numbers("asp??p")]
    assert found == ["a", "s p", "s p", "unknown", "unknown", "p"]
