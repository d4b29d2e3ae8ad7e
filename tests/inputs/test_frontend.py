import librosa
import numpy as np
import pytest
import scipy.fft
import soundfile

from p2a_plugin.core.errors import UserError
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.frontends import mel
from p2a_plugin.inputs.speech import Speech
from p2a_plugin.models.spec import ModelSpec

LOUDNESS = {"lsf": lambda x: x[:, 40], "log_mel": lambda x: x.sum(1), "mfcc": lambda x: x[:, 0]}


@pytest.mark.parametrize("name", LOUDNESS)
@pytest.mark.parametrize(
    ("rate", "form"),
    [(8000, "WAV"), (16000, "NIST"), (22050, "WAV"), (44100, "FLAC"), (96000, "WAV")],
)
def test_a_click_is_loudest_on_its_own_frame_and_even_around_it(tmp_path, name, rate, form):
    samples = np.random.default_rng(0).normal(0, 1e-4, 4 * rate)
    samples[[rate // 5, 19 * rate // 5]] = 0.9
    soundfile.write(tmp_path / "a.wav", samples, rate, format=form)
    loudness = LOUDNESS[name](
        Speech(frontend=name).extract(Source(None, tmp_path / "a.wav"), slice(10, 800))
    )
    assert len(loudness) == 790
    for frame in 40, 760:
        around = loudness[frame - 10 - 5 : frame - 10 + 6]
        assert around.argmax() == 5
        assert abs(around[4] - around[6]) < 0.1 * np.ptp(around)


def test_log_mel_and_mfcc_match_librosa():
    samples = np.random.default_rng(0).normal(0, 0.1, 4000)
    settings = {"n_fft": 512, "win_length": 400, "hop_length": 80, "htk": True, "norm": None}
    expected = np.log(librosa.feature.melspectrogram(y=samples, sr=16000, n_mels=40, **settings)).T
    np.testing.assert_allclose(mel.log_mel(samples), expected, atol=1e-3)
    cepstra = scipy.fft.dct(expected, norm="ortho")[:, :13]
    np.testing.assert_allclose(mel.mfcc(samples), cepstra, atol=1e-3)
    assert np.isfinite(mel.mfcc(np.zeros(80))).all()


def test_audio_may_end_a_little_before_the_speech_but_not_long_before(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(16000), 16000)
    assert Speech(frontend="lsf").extract(
        Source(None, tmp_path / "a.wav"), slice(0, 215)
    ).shape == (215, 41)
    with pytest.raises(UserError, match=r"a.wav: ends at 1.00 s, but .* to 1.50 s"):
        Speech(frontend="lsf").extract(Source(None, tmp_path / "a.wav"), slice(0, 300))


@pytest.mark.parametrize(
    "config",
    [
        {"inputs": ["audio"]},
        {"inputs": ["speech"], "frontend": "plp"},
        {"inputs": ["speech"], "frontend_conf": {"channel": 0}},
        {"inputs": ["speech"], "frontend_conf": {"channel": 1, "n_mels": 80}},
    ],
)
def test_a_wrong_setting_is_named(config):
    with pytest.raises(UserError, match=f"a.yaml: {list(config)[-1]} "):
        ModelSpec.parse(config, "a.yaml")
