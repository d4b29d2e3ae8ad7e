import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora import listing
from p2a_plugin.formats import compressed, decoded_cache
from p2a_plugin.formats.audio import AUDIO_SUFFIXES, Excerpt, audio_seconds, read_audio

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
PICTURE = "-f lavfi -i color=s=32x32:r=25:d=4"


def encode(path, options="", before=""):
    """Encode 3 s of faint noise, with a click at 1 s in the second channel."""
    samples = np.random.default_rng(0).normal(0, 0.003, (144_000, 2))
    samples[47_996:48_004, 1] = 0.9
    soundfile.write(source := path.with_name("source.wav"), samples, 48_000)
    words = *before.split(), "-i", source, *options.split(), path
    subprocess.run(["ffmpeg", "-v", "error", "-y", *words], check=True)
    return path


def click(audio, channel=2):
    return np.abs(read_audio(audio, channel)).argmax() / 16_000


@pytest.mark.parametrize(
    ("name", "options", "before", "instant"),
    [
        ("a.mp3", "-ar 44100", "", 1),
        ("a.mp3", "-ar 16000 -write_xing 0 -q:a 5", "", 1),
        ("a.m4a", "-metadata title=caf\udce9", "", 1),
        ("a.m4a", "-ar 16000 -movflags frag_keyframe+empty_moov", "", 1),
        ("a.opus", "-metadata title=caf\udce9", "", 1),
        ("a.ogg", "", "", 1),
        ("a.webm", "", "", 1),
        ("a.mp4", "", PICTURE, 1),
        ("a.MOV", "-c:a pcm_s16le", PICTURE, 1),
        ("a.mkv", "-c:a aac -ar 16000", PICTURE, 1),
        ("a.mp4", "", f"{PICTURE} -itsoffset 0.5", 1.5),
        ("a.mkv", "", f"{PICTURE} -itsoffset 0.5", 1.5),
        ("a.mkv", "-c:a flac", f"-itsoffset 0.5 {PICTURE}", 1),
        ("a.mkv", "-c:a aac -af asetpts=PTS+gt(T\\,0.5)*0.05/TB", "", 1.05),
    ],
)
def test_a_click_keeps_its_instant(tmp_path, name, options, before, instant):
    path = encode(tmp_path / name, options, before)
    assert click(path) == pytest.approx(instant, abs=0.002)
    assert click(Excerpt(path, 0.75, 2)) == pytest.approx(instant - 0.75, abs=0.002)
    assert audio_seconds(path) == pytest.approx(instant + 2, abs=0.07)


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "opus", "ogg", "webm"])
def test_a_cut_or_damaged_file_is_an_error(tmp_path, suffix):
    options = "-movflags faststart" if suffix == "m4a" else ""
    whole = encode(tmp_path / f"a.{suffix}", options).read_bytes()
    middle, hole = len(whole) // 2, len(whole) // 8
    holed = whole[:middle] + bytes(hole) + whole[middle + hole :]
    for name, content in ("cut", whole[:middle]), ("holed", holed), ("empty", b""):
        (path := tmp_path / f"{name}.{suffix}").write_bytes(content)
        with pytest.raises(UserError, match=f"{path.name}: .*(cut short|damaged)"):
            audio_seconds(path)


def test_a_silent_video_and_a_long_file_are_errors(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="a.mp4: has no sound"):
        audio_seconds(encode(tmp_path / "a.mp4", "-an", PICTURE))
    monkeypatch.setattr(compressed, "LONGEST_UTTERANCE", 2)
    for options in "", "-live 1":
        with pytest.raises(UserError, match="a.webm: longer than 2 seconds"):
            audio_seconds(encode(tmp_path / "a.webm", options))


def test_a_list_of_other_files_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = encode(tmp_path / "other.mp3")
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{other}\n#EXT-X-ENDLIST\n"
    for text in "ffconcat version 1.0\nfile other.mp3\n", playlist:
        (path := tmp_path / "list.mp4").write_text(text)
        with pytest.raises(UserError, match="list.mp4: cannot be read as audio"):
            audio_seconds(path)


def test_a_file_is_decoded_once_until_it_changes(tmp_path, monkeypatch):
    decoded = []
    monkeypatch.setattr(
        decoded_cache, "decode", lambda *given: decoded.append(given) or compressed.decode(*given)
    )
    path = encode(tmp_path / "a.mkv", "-c:a flac")
    windows = np.concatenate([read_audio(path, 2, start, start + 1) for start in range(3)])
    np.testing.assert_allclose(windows, read_audio(tmp_path / "source.wav", 2), atol=1e-5)
    assert len(decoded) == 1
    monkeypatch.setattr(decoded_cache, "_MOST_BYTES", 1)
    assert audio_seconds(encode(path, "-c:a flac -t 2")) == 2
    assert len(decoded_cache._cache) == 1


def test_a_wav_file_under_another_name_is_read(tmp_path):
    assert click(encode(tmp_path / "a.mp3", "-f wav")) == 1


def test_a_corpus_prefers_lossless_audio(tmp_path):
    audio = listing.by_id([tmp_path / "a.mp3", tmp_path / "a.wav"], *AUDIO_SUFFIXES)
    recordings, _ = listing.match(tmp_path, {"a": "b"}, {"a": [tmp_path / "a.csv"]}, audio=audio)
    assert recordings["a"].audio.name == "a.wav"
