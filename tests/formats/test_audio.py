import numpy as np
import pytest
import soundfile

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.audio import read_audio


def tone(rate, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)


@pytest.mark.parametrize(
    ("rate", "form", "subtype"),
    [
        (48000, "WAV", "PCM_24"),
        (44100, "FLAC", None),
        (11025, "NIST", None),
        (16000, "WAV", "FLOAT"),
    ],
)
def test_any_rate_gives_the_same_waveform_at_the_same_times(tmp_path, rate, form, subtype):
    soundfile.write(tmp_path / "a.wav", tone(rate), rate, subtype, format=form)
    np.testing.assert_allclose(
        read_audio(tmp_path / "a.wav")[500:-500], tone(16000)[500:-500], atol=1e-3
    )


def test_mochas_sphere_file_is_its_bytes_after_the_header(shared_data):
    path = shared_data / "mocha/fsew0_001.wav"
    expected = np.frombuffer(path.read_bytes()[1024:], "<i2") / 32768
    np.testing.assert_allclose(read_audio(path), expected, atol=1e-9)


def test_a_copied_or_silent_channel_changes_nothing_and_another_signal_needs_a_choice(tmp_path):
    path, voice = tmp_path / "a.wav", tone(16000)
    for other in voice, 0 * voice:
        soundfile.write(path, np.column_stack([other, voice]), 16000)
        np.testing.assert_allclose(read_audio(path), voice, atol=1e-4)
    soundfile.write(path, np.column_stack([tone(16000, 100), voice]), 16000)
    with pytest.raises(UserError, match="a.wav: its 2 channels hold different signals"):
        read_audio(path)
    np.testing.assert_allclose(read_audio(path, 2), voice, atol=1e-4)
    with pytest.raises(UserError, match="no channel 3"):
        read_audio(path, 3)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        ([], 16000, "no samples"),
        ([0, np.nan], 16000, "not finite"),
        ([0.0] * 7201, 1, "longer than"),
    ],
)
def test_unusable_audio_is_named(tmp_path, samples, rate, cause):
    soundfile.write(tmp_path / "a.wav", np.array(samples), rate, "FLOAT")
    with pytest.raises(UserError, match=f"a.wav: .*{cause}"):
        read_audio(tmp_path / "a.wav")


def test_a_file_that_is_no_audio_is_named(tmp_path):
    (tmp_path / "a.wav").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(UserError, match="a.wav: cannot be read as audio"):
        read_audio(tmp_path / "a.wav")
