import numpy as np
import pytest

from p2a_plugin.core.records import TimedPhones
from p2a_plugin.inputs.phones import PhoneInputs, phonological_features
from p2a_plugin.inputs.units import Units, train_units
from p2a_plugin.phonetics.phone_sets import PhoneSet
from tests.phone_sets import SETS

TOKENS = ["<unk>", "a", "p", "s"]


@pytest.mark.parametrize("name", SETS)
def test_each_set_is_recognised_and_every_phone_has_features(name):
    phones = PhoneSet.of(SETS[name])
    assert phones.name == {"demo": "arpabet"}.get(name, name)
    assert all(any(phonological_features(each, phones)) for each in SETS[name])


def test_columns():
    features = [phonological_features(each, PhoneSet("ipa")) for each in TOKENS]
    inputs = PhoneInputs(TOKENS, ["features", "timing"], features)
    rows = inputs.frames(TimedPhones(("p", "b", "a"), (2, 1, 30)))
    assert rows.shape == (33, len(inputs.names))
    np.testing.assert_allclose(rows[[1, 2, 3], :3], [[0, 1, 0], [1 / 3] * 3, [1, 0, 0]])
    # The unseen /b/ differs from /p/ in voicing alone.
    assert np.count_nonzero(rows[1, 3:27] - rows[2, 3:27]) == 1
    np.testing.assert_allclose(
        rows[1, 27:], [np.log(2 / 15), 0.5, np.exp(-1 / 40), np.exp(-31 / 40)], 1e-6
    )


def test_a_frequent_run_of_phones_becomes_one_unit():
    utterances = [np.array(each) for each in ([3, 2, 1], [1, 3, 2], [3, 2, 3, 2], [2, 1, 1])]
    units = Units(train_units(utterances, 3, 1), TOKENS)
    found = [units.names[n] for n in units.of(np.array([1, 3, 2, 0, 0, 2]))]
    assert found == ["a", "s p", "s p", "unknown", "unknown", "p"]
