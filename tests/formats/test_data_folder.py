import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import example, given
from hypothesis import strategies as st

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import TimedPhones, Utterance
from p2a_plugin.formats.audio import read_audio
from p2a_plugin.formats.data_folder import DataFolder


def folder(path, speakers):
    ema, labels = np.ones((3, 2), np.float32), TimedPhones(("a", "b"), (1, 2))
    utterances = (Utterance(name, ema, labels, speaker) for name, speaker in speakers.items())
    return DataFolder(path, ("jaw_x", "jaw_y"), tuple(utterances))


def check_kaldis_rules(path):
    """Check what validate_data_dir.sh asks of a folder, in the C locale."""
    names = "utt2spk", "spk2utt", "text", "wav.scp", "segments"
    files = (path / name for name in names if (path / name).exists())
    tables = {file.name: list(map(bytes.split, file.read_bytes().splitlines())) for file in files}
    keys = {name: [row[0] for row in rows] for name, rows in tables.items()}
    assert all(ids and ids == sorted(set(ids)) for ids in keys.values())
    pairs = tables["utt2spk"]
    assert pairs == sorted(pairs, key=lambda row: row[::-1])
    assert pairs == [[name, speaker] for speaker, *own in tables["spk2utt"] for name in own]
    assert (
        keys["text"] == keys["utt2spk"] == keys.get("segments", keys.get("wav.scp", keys["text"]))
    )
    if rows := tables.get("segments"):
        assert all(float(start) < float(end) for _, _, start, end in rows)
        assert sorted({row[1] for row in rows}) == keys["wav.scp"]


@given(
    st.dictionaries(
        st.text("uU10_-é", min_size=1, max_size=4),
        st.sampled_from(["S1", "S10", "Zoë", "Al B", "Al_B"]),
        min_size=1,
    ),
    st.integers(0, 3),
)
@example({"S10_a": "S10", "S1_a": "S1", "S1_b": "S1"}, 3)
def test_kaldi_accepts_any_folder_and_it_reads_back_the_same(tmp_path_factory, speakers, heard):
    data = folder(tmp_path_factory.getbasetemp() / "rewritten", dict(sorted(speakers.items())))
    audio = {name: data.path / f"{name}.wav" for name in list(speakers)[:heard]}
    data.write()
    data.write_audio(audio)
    check_kaldis_rules(data.path)
    back = DataFolder.read(data.path)
    assert {utterance.name: utterance.speaker for utterance in back.utterances} == speakers
    assert (back.digest, back.audio()) == (data.digest, audio)


def test_an_unsorted_folder_keeps_one_order_in_the_tables_that_espnet_reads_in_step(tmp_path):
    folder(tmp_path, {"u2": "S", "u10": "S"}).write()
    for table in "ema.scp", "text", "durations":
        assert (tmp_path / table).read_text().startswith("u2 ")


def test_the_phone_set_and_conditions_are_kept_and_stay_out_of_the_digest(tmp_path):
    plain = folder(tmp_path, {"a": "S", "b": "S"})
    replace(plain, phone_set="timit", conditions={"a": "very fast", "c": "slow"}).write()
    back = DataFolder.read(tmp_path)
    narrow = back.select(["jaw_y"])
    assert (narrow.phone_set, narrow.conditions) == ("timit", {"a": "very fast"})
    assert back.digest == plain.digest
    plain.write()
    back = DataFolder.read(tmp_path)
    assert (back.phone_set, back.conditions) == (None, {})


def test_segments_are_honoured_in_a_folder_and_in_its_subset(tmp_path):
    ramp, data = np.arange(16000) / 16000, folder(tmp_path / "all", dict.fromkeys("abc", "S"))
    soundfile.write(wav := tmp_path / "session.wav", ramp, 16000, "DOUBLE")
    data.write()
    (data.path / "wav.scp").write_text(f"session {wav}\n")
    (data.path / "segments").write_text("a session 0 0.25\nb session .25 .5\nc session 0.5 -1\n")
    subset = folder(tmp_path / "fold", dict.fromkeys("bcde", "S"))
    subset.write()
    subset.write_audio(data.audio() | {"d": wav})
    check_kaldis_rules(subset.path)
    expected = {"b": ramp[4000:8000], "c": ramp[8000:], "d": ramp}
    assert subset.audio().keys() == expected.keys()
    for name, audio in subset.audio().items():
        np.testing.assert_allclose(read_audio(audio), expected[name], atol=1e-6)
    for row in "a session 1", "a session 2 1", "a session 0 nan", "a other 0 1", "a":
        (data.path / "segments").write_text(row)
        with pytest.raises(UserError, match="segments: a "):
            DataFolder.read(data.path)


def test_a_copied_data_directory_hears_its_own_unpacked_audio(tmp_path):
    data = folder(tmp_path / "data/train", {"a": "S", "b": "S"})
    audio = {"a": tmp_path / "data/unpacked/a.wav", "b": tmp_path / "corpus/b.wav"}
    for file in audio.values():
        file.parent.mkdir(parents=True)
        file.touch()
    data.write()
    data.write_audio(audio)
    copy = shutil.copytree(tmp_path / "data", tmp_path / "copy")
    assert DataFolder.read(copy / "train").audio() == audio | {"a": copy / "unpacked/a.wav"}
