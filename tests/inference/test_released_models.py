"""Models of each format, trained briefly on the simulated demo. They are never made again."""

import json

import numpy as np
import pytest

from p2a_plugin import Articulator
from p2a_plugin.models import MODELS
from tests.workspace import ROOT

FOLDER, DEMO = ROOT / "tests/packed_v1", ROOT / "egs2/demo/p2a1/corpus"
# Frames 100, 200 and 300 of demo_010, as the release that packed them predicted.
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
FOLDER_2 = ROOT / "tests/packed_v2"
# Frames 100 and 200 of demo_050, by speaker.
EXPECTED_2 = json.loads((FOLDER_2 / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_it_still_loads_whole_and_predicts_the_same(name):
    model = Articulator.from_pretrained(FOLDER / f"{name}.zip")
    result = model(DEMO / "demo_010.TextGrid", DEMO / "demo_010.flac")
    np.testing.assert_allclose(result.mm[100:400:100], EXPECTED[name], atol=0.01)
    assert model.simulated and result.measures()["tongue_tip_to_palate"].mean() > 1
    assert (
        model.model.speakers.durations.mean_frames["AY"]
        > model.model.speakers.durations.mean_frames["AX"]
    )


@pytest.mark.parametrize("name", EXPECTED_2)
def test_format_2_gives_the_average_mouth_and_a_speakers(name):
    model = Articulator.from_pretrained(FOLDER_2 / f"{name}.zip")
    settings = {"unknown_phones": "average", "condition": "high" if model.conditions else None}
    for speaker in None, "b":
        result = model(DEMO / "demo_050.TextGrid", speaker=speaker, **settings)
        np.testing.assert_allclose(
            result.mm[100:300:100], EXPECTED_2[name][str(speaker)], atol=0.01
        )


def test_every_class_has_one():
    assert {name.split("_")[0] for name in EXPECTED | EXPECTED_2} == set(MODELS)
