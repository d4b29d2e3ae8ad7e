from pathlib import Path

import numpy as np
import pytest

from p2a_plugin.core.records import TimedPhones, Utterance
from p2a_plugin.corpora import find_corpus
from p2a_plugin.corpora.corpus import CorpusOptions
from p2a_plugin.corpora.resample import resample
from p2a_plugin.evaluation.closures import Phonetics
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.phonetics.measures import Anatomy, constrictions, velocities
from p2a_plugin.phonetics.phone_sets import PhoneSet

LIPS = ["upper_lip_x", "upper_lip_y", "lower_lip_x", "lower_lip_y"]
TIP = ["tongue_tip_x", "tongue_tip_y"]


def test_the_palate_is_the_dome_that_the_tongue_stays_under_despite_glitches():
    random = np.random.default_rng(0)
    angle, radius = random.uniform(0.6, 2.5, 50_000), 30 - random.exponential(4, 50_000)
    mm = np.column_stack([np.cos(angle), np.sin(angle)]) * radius[:, None]
    mm[:20, 1] += 40
    mm[20:30] = np.nan
    anatomy = Anatomy.fit(TIP, mm)
    probes = np.array([[0, 25], [0, 33], [-10, 17.32]])
    distances = constrictions(TIP, probes, anatomy)["tongue_tip_to_palate"]
    np.testing.assert_allclose(distances, [5, -3, 10], atol=0.4)


def test_lips_and_velocities():
    steps = np.arange(5.0)[:, None]
    mm = np.array([0, 4, 3, 0]) + steps * [-0.03, 0.04, -0.03, 0.04]
    measured = constrictions(LIPS, mm, Anatomy.fit(LIPS, mm)) | velocities(LIPS, mm)
    np.testing.assert_allclose(measured["lip_aperture"], 5)
    np.testing.assert_allclose(measured["lip_protrusion"], 0.03 * (steps[:, 0] - 2), atol=1e-9)
    np.testing.assert_allclose(measured["upper_lip_x_velocity"], -6)
    np.testing.assert_allclose(measured["lower_lip_speed"], 10)


def test_a_prediction_with_a_low_rmse_can_miss_every_closure():
    labels, gap = TimedPhones(("a", "p", "a", "m"), (90, 5, 90, 5)), np.full(190, 20.0)
    gap[[92, 187]] = 8
    mm = np.column_stack([gap * 0, gap, gap * 0, gap * 0])
    utterances = [Utterance("u", mm, labels)]
    phonetics, blunt = Phonetics.fit(DataFolder(Path("absent"), LIPS, utterances)), mm.copy()
    blunt[[92, 187], 1] = 11
    scores = phonetics.scores(utterances, [blunt])
    assert scores["measures"]["lip_aperture"]["rmse"] == pytest.approx(np.sqrt(18 / 190))
    lips = scores["closures"]["lips"]
    assert [lips[n] for n in ("stops", "reference_closed", "closed", "undershoot_mm")] == [
        2,
        1,
        0,
        3,
    ]


def test_a_real_speakers_lips_are_closest_in_bilabial_stops(shared_data):
    corpus = find_corpus("hprc", CorpusOptions(shared_data / "hprc"))
    (recording,) = corpus.recordings.values()
    track, segments = corpus.read_ema(recording), corpus.read_labels(recording)
    mm, phones = resample(track), PhoneSet.of(each.phone for each in segments)
    aperture = constrictions(track.channels, mm, Anatomy.fit(track.channels, mm))["lip_aperture"]
    spoken = [each for each in segments if phones.ipa(each.phone)]
    spoken.sort(key=lambda each: aperture[int(200 * each.start) : int(200 * each.end)].min())
    assert [phones.stop_place(each.phone) for each in spoken[:2]] == ["lips", "lips"]


def test_a_repeated_wrong_label_does_not_make_open_lips_count_as_closed():
    labels, utterances = TimedPhones(("a", "p"), (19, 1)), []
    for narrowest in [*np.linspace(8, 9, 41), *[21] * 7]:
        gap = np.r_[[20.0] * 19, narrowest]
        utterances.append(Utterance("u", np.column_stack([gap * 0, gap, gap * 0, gap * 0]), labels))
    open_lips = [np.tile([0.0, 20, 0, 0], (20, 1))] * 48
    lips = Phonetics.fit(DataFolder(Path("absent"), LIPS, utterances)).scores(
        utterances, open_lips
    )["closures"]["lips"]
    assert lips["closed_mm"] == pytest.approx(8.9) and lips["closed"] == 0
    assert lips["frames_closed"] == pytest.approx(37 / 48 / 20, abs=1.1 / 48 / 20)
