import shutil
import zipfile

import numpy as np
import pytest
import soundfile
from scipy.io import wavfile

from p2a_plugin import Articulator, UserError
from p2a_plugin.formats.kaldi import read_matrices
from p2a_plugin.inference import predict
from tests.writers import CHANNELS, TARGETS, sound, utterance

PHONES = [(0.1, 0.2, "s"), (0.2, 0.32, "a"), (0.32, 0.42, "i")]


def error(result, seed):
    intervals, times, positions = utterance(seed, 200)
    speech = np.flatnonzero((intervals[1][0] <= times) & (times < intervals[-1][0]))
    return np.sqrt(np.mean((result.mm[speech] - positions[speech]) ** 2))


@pytest.mark.parametrize(
    "name", ["finished", "finished_default", "finished_tmdn", "finished_fused"]
)
def test_a_packed_model_alone_gives_stage_7s_positions(request, name, tmp_path):
    workspace = request.getfixturevalue(name)
    with zipfile.ZipFile(workspace.packed) as archive:
        archive.extractall(tmp_path / "unpacked")
        assert not any(str(tmp_path.parent).encode() in archive.read(n) for n in archive.namelist())
    if name == "finished_fused":
        request.getfixturevalue("monkeypatch").setenv(
            "P2A_ENCODER", str(request.getfixturevalue("encoders") / "whisper")
        )
    expected = read_matrices(workspace.experiment / "test/ema.scp")["u15"]
    for source in (
        shutil.copy(workspace.packed, tmp_path),
        tmp_path / "unpacked",
        workspace.experiment,
    ):
        model = Articulator.from_pretrained(source)
        result = model(workspace.corpus / "u15.TextGrid", workspace.corpus / "u15.wav")
        np.testing.assert_allclose(result.mm[: len(expected)], expected, atol=1e-3)
    assert list(result.channels) == CHANNELS and result.times[200] == 1
    assert error(result, 15) < 1.2


def test_one_and_many(finished):
    model = Articulator.from_pretrained(finished.packed)
    one, file = model(PHONES), finished.corpus / "u00.TextGrid"
    assert one["lip_y"][52] == pytest.approx(TARGETS["a"][3], abs=1)
    many = model([file, PHONES, [list(each) for each in PHONES]])
    assert [len(each.mm) for each in many] == [len(model(file).mm), 85, 85]
    np.testing.assert_allclose(many[2].mm, one.mm, atol=1e-4)
    assert model([]) == []


def test_audio_alone_at_any_gain_and_between_long_silences(finished_tmdn):
    model, file = (
        Articulator.from_pretrained(finished_tmdn.packed),
        finished_tmdn.corpus / "u15.wav",
    )
    alone, (samples, rate) = model(audio=file), soundfile.read(file)
    assert error(alone, 15) < 1.2 and alone.std.shape == alone.mm.shape
    integers, quiet = model(audio=[wavfile.read(file)[::-1], (samples / 30, rate)])
    np.testing.assert_allclose(integers.mm, alone.mm, atol=1e-4)
    assert error(quiet, 15) < 1.2
    pause = np.random.default_rng(0).normal(0, 0.003, 70 * rate - len(samples))
    twice = model(audio=(np.r_[samples, pause, samples], rate))
    np.testing.assert_allclose(twice.mm[14_000:][40:160], alone.mm[40:160], atol=0.3)


def test_a_fused_model_works_from_either_input(finished_fused, encoders, monkeypatch):
    model, corpus = Articulator.from_pretrained(finished_fused.packed), finished_fused.corpus
    # The training mean is 4 mm off.
    assert error(model(corpus / "u15.TextGrid"), 15) < 1.5
    for folder in "whisper_elsewhere", str(encoders / "hubert"):
        monkeypatch.setenv("P2A_ENCODER", folder)
        with pytest.raises(UserError, match="needs the encoder folder whisper"):
            model(audio=corpus / "u15.wav")
    monkeypatch.setenv("P2A_ENCODER", str(encoders / "whisper"))
    assert error(model(audio=corpus / "u15.wav"), 15) < 2.5


def test_windows_leave_no_seam_in_a_long_input(finished, monkeypatch):
    model = Articulator.from_pretrained(finished.packed)
    phones = [(n / 10, (n + 1) / 10, "sai"[n * n % 7 % 3]) for n in range(1500)]
    windowed = model(phones)
    monkeypatch.setattr(predict, "_WINDOW", 10**6)
    np.testing.assert_allclose(windowed.mm, model(phones).mm, atol=0.01)


def test_a_pause_that_training_never_had_is_bridged(finished):
    model = Articulator.from_pretrained(finished.packed)
    mm = model([(0, 0.1, "a"), (0.1, 0.6, "sp"), (0.6, 0.7, "i")]).mm
    np.testing.assert_allclose(mm[19:121], np.linspace(mm[19], mm[120], 102), atol=1e-4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"audio": "a.wav"}, "a.wav: .* needs timed phones"),
        ({"phones": "a.wav"}, "a.wav: .* needs timed phones"),
        ({"phones": "a.wav", "audio": "b.wav"}, "given twice"),
        ({"phones": [(0, 0.1, "zz")]}, "has not learnt zz. Its phones are: .* a i pʰ s"),
        ({"phones": [(0, 80, "a"), (80, 150, "i")]}, "Use seconds"),
        ({"phones": [(0, 0.1, "a"), (8000, 8000.1, "i")]}, "longer than 7200"),
        ({"phones": [(0, 1, "sil")]}, "nothing but silence"),
        ({"phones": [(0, "x", "a")]}, "start, end, phone"),
        ({"phones": [PHONES], "audio": ["a", "b"]}, "as many"),
    ],
)
def test_wrong_input_is_told_what_the_model_needs(finished, given, message):
    with pytest.raises(UserError, match=message):
        Articulator.from_pretrained(finished.packed)(**given)


def test_wrong_audio(finished_tmdn):
    model, samples = (
        Articulator.from_pretrained(finished_tmdn.packed),
        sound(utterance(0, 200)[0], 8000),
    )
    for given, message in [
        ({"phones": PHONES}, "needs audio"),
        ({"audio": samples}, "samples and their rate"),
        ({"audio": (0 * samples, 8000)}, "nothing but silence"),
        ({"audio": (samples[:1000], 8000), "phones": PHONES}, "ends at 0.12 s"),
    ]:
        with pytest.raises(UserError, match=message):
            model(**given)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"units: 12", b"units: 13", "do not fit"),
        (b"units: 12", b"units: 100000", "at most 2048"),
        (b"unit: mm", b"unit: cm", "unit mm"),
        (b"format_version: 2", b"format_version: 3", "has format 3"),
        (b"model: brnn", b"model: !!python/name:os.system", "not valid YAML"),
    ],
)
def test_an_edited_config_is_refused(finished, tmp_path, old, new, message):
    shutil.unpack_archive(finished.packed, tmp_path)
    (tmp_path / "config.yaml").write_bytes(
        (tmp_path / "config.yaml").read_bytes().replace(old, new)
    )
    with pytest.raises(UserError, match=message):
        Articulator.from_pretrained(tmp_path)
