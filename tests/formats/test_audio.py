import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import file_digest
from p2a_plugin.formats.audio import Excerpt, audio_digest, audio_power, audio_seconds, read_audio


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


@given(
    form=st.sampled_from(["WAV", "WAVEX", "RF64", "FLAC", "NIST"]),
    subtype=st.sampled_from(["PCM_16", "PCM_24"]),
    channels=st.integers(1, 2),
    kept=st.floats(0.1, 0.98),
)
def test_audio_that_is_cut_short_is_refused(tmp_path_factory, form, subtype, channels, kept):
    path = tmp_path_factory.getbasetemp() / "cut.wav"
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (16000, channels))
    soundfile.write(path, noise, 16000, subtype, format=form)
    assert audio_seconds(path) == 1
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=r"cut.wav: ends .*1\.00 s.*cut short"):
        audio_seconds(path)


# As ffmpeg, sox, arecord, and sox after halving ffmpeg's rate twice, declare the data.
@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000, 0x80000000, 0x3FFFFFFE])
def test_a_wav_that_was_written_to_a_pipe_is_read_whole(tmp_path, size):
    soundfile.write(path := tmp_path / "a.wav", tone(16000), 16000)
    wav = bytearray(path.read_bytes())
    wav[4:8], wav[40:44] = (
        min(size + 36, 2**32 - 1).to_bytes(4, "little"),
        size.to_bytes(4, "little"),
    )
    path.write_bytes(wav)
    np.testing.assert_allclose(read_audio(path), tone(16000), atol=1e-4)


def test_an_excerpt_is_the_same_as_a_file_of_its_samples(tmp_path):
    whole, part = tmp_path / "whole.flac", tmp_path / "part.wav"
    noise = np.random.default_rng(0).integers(-9999, 9999, 4 * 22050, np.int16)
    soundfile.write(whole, noise, 22050)
    soundfile.write(part, noise[11025:66150], 22050)
    excerpt = Excerpt(whole, 0.5, 3)
    np.testing.assert_array_equal(read_audio(excerpt), read_audio(part))
    np.testing.assert_array_equal(read_audio(excerpt, 1, 1, 2), read_audio(part, 1, 1, 2))
    np.testing.assert_array_equal(audio_power(excerpt, 1, 200), audio_power(part, 1, 200))
    assert audio_seconds(Excerpt(whole, 1.5)) == audio_seconds(Excerpt(whole, 1.5, 4.2)) == 2.5
    assert audio_digest(whole) == file_digest(whole)
    assert audio_digest(excerpt) != audio_digest(Excerpt(whole, 0.6, 3.1))
    with pytest.raises(UserError, match="whole.flac from 3 s to 5 s: not within"):
        read_audio(Excerpt(whole, 3, 5))
