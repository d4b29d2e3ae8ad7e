import shutil

import numpy as np
import pytest
import soundfile
import torch

from p2a_plugin import Articulator, UserError
from p2a_plugin.core.files import replacing
from p2a_plugin.inference.input_files import Input, find_inputs
from tests.workspace import ROOT

MODEL, FILE = ROOT / "tests/packed_v1/linear.zip", ROOT / "p2a_plugin/demo/demo_001.flac"
SAMPLES, RATE = soundfile.read(FILE, frames=16_000, dtype="float32")


@pytest.fixture(scope="module")
def model():
    return Articulator.from_pretrained(MODEL)


def test_every_form_gives_the_positions_of_the_file(model, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SAMPLES, RATE, "FLOAT")
    expected, stereo = model(audio=path).mm, torch.tensor(np.stack([SAMPLES, SAMPLES]))
    pairs = [(samples, RATE) for samples in (stereo[:1], stereo.T, stereo.clone().requires_grad_())]
    forms = [path, str(path), {"array": SAMPLES, "sampling_rate": RATE, "path": None}, *pairs]
    for result in *map(model, forms), *model(forms):
        np.testing.assert_allclose(result.mm, expected, atol=1e-4)
    for half in stereo.half(), stereo.bfloat16():
        np.testing.assert_array_equal(model((half, RATE)).mm, model((half.float(), RATE)).mm)


def test_a_batch_loses_its_padding(model):
    batch, lengths = torch.ones(2, 16_000), torch.tensor([16_000, 12_000])
    batch[0], batch[1, :12_000] = torch.tensor(SAMPLES), torch.tensor(SAMPLES[4000:])
    alone = model(audio=[(SAMPLES, RATE), (SAMPLES[4000:], RATE)])
    for given in {"phones": (batch, RATE)}, {"audio": (batch[:, None], RATE)}:
        for result, expected in zip(model(**given, lengths=lengths), alone, strict=True):
            np.testing.assert_allclose(result.mm, expected.mm, atol=1e-4)
    with pytest.raises(UserError, match="different signals"):
        model((batch, RATE))


@pytest.mark.parametrize(
    ("shape", "lengths", "message"),
    [
        ((100, 800), None, "which axis"),
        ((2, 2), None, "which axis"),
        ((2, 1, 800), None, "needs lengths="),
        ((800, 2), [800, 700], r"must be \[2, samples\]"),
        ((2, 800, 1), [800, 700], "does not fit"),
        ((2, 800), [1.0, 0.5], "whole numbers"),
    ],
)
def test_an_unclear_shape_is_an_error(model, shape, lengths, message):
    with pytest.raises(UserError, match=message):
        model((torch.zeros(shape), RATE), lengths=lengths)


def test_samples_need_their_rate(model):
    for given in SAMPLES, torch.tensor(SAMPLES), {"array": SAMPLES}:
        with pytest.raises(UserError, match="samples and their rate"):
            model(given)


def test_our_own_animation_is_not_taken_for_a_recording(tmp_path):
    (labels := tmp_path / "a.TextGrid").touch()
    with replacing(film := tmp_path / "a.mp4") as scratch:
        scratch.write_text("slowed down")
    assert find_inputs([tmp_path]) == ([Input("a", labels)], [])
    assert Input("a", labels).beside(".mp4") is None
    film.write_text("a recording")
    assert find_inputs([tmp_path]) == ([Input("a", labels, film)], [])


def test_predict_names_what_it_does_not_use(p2a, tmp_path):
    (tmp_path / "more").mkdir()
    shutil.copy(FILE, tmp_path / "a.wav")
    soundfile.write(tmp_path / "b.ogg", SAMPLES, RATE)
    for name in "a.mp3 a.csv a.txt test.txt .hidden c.csv d.wma e.wma f.wma g.wma".split():
        (tmp_path / name).touch()
    for _ in range(2):
        status, _, messages = p2a("predict", MODEL, tmp_path, "--out", tmp_path / "out")
        assert status == 0 and "2 utterance(s)" in messages
        assert "not used: a.mp3; c.csv; d.wma, e.wma, f.wma and 1 more; more/. A" in messages
