import json
import os
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import TimedPhones, Utterance
from p2a_plugin.corpora.any_folder import read_any_folder
from p2a_plugin.corpora.checks.survey import Survey
from p2a_plugin.corpora.id_tables import read_id_table
from p2a_plugin.corpora.origin import Origin
from p2a_plugin.corpora.speaker_split import split_utterances
from p2a_plugin.formats.data_folder import DataFolder
from tests.writers import CHANNELS, utterance, write_csv

SECOND = range(1, 16, 2)


def move(workspace, shift, columns=4):
    for seed in SECOND:
        _, times, mm = utterance(seed, 250)
        path = workspace.corpus / f"u{seed:02d}.csv"
        write_csv(path, times, (mm + shift)[:, :columns], CHANNELS[:columns])


def name_speakers(workspace):
    lines = (f"u{seed:02d} {'bo' if seed in SECOND else 'al'}\n" for seed in range(16))
    (workspace.corpus / "speakers.txt").write_text("".join(lines))


def ids(workspace, name):
    return [member.name for member in DataFolder.read(workspace.data / name).utterances]


def test_two_mouths_are_refused_until_their_speakers_are_named(workspace):
    move(workspace, [-40, -30, -40, -30])
    with pytest.raises(UserError, match=r"u00.csv and 7 more lie (49|5\d) mm from .*speakers.txt"):
        workspace.run(1)
    name_speakers(workspace)
    workspace.run(1)
    assert (workspace.data / "test/utt2spk").read_text() == "u14 al\nu15 bo\n"


@pytest.mark.parametrize("shift", [[12, 0, 12, 0], [20, 8, 0, 0]])
def test_a_new_session_or_a_reattached_coil_is_one_mouth(workspace, shift):
    move(workspace, shift)
    workspace.run(1)


def test_a_speaker_may_lack_a_coil_and_all_labels(workspace):
    move(workspace, 0, columns=2)
    name_speakers(workspace)
    for seed in SECOND:
        (workspace.corpus / f"u{seed:02d}.TextGrid").unlink()
    workspace.run(1)
    for data in DataFolder.read(workspace.data / "train"), read_any_folder(workspace.corpus, None):
        al, bo = data.utterances[:2]
        assert list(data.channels) == CHANNELS and np.isfinite(al.ema).all()
        assert np.isnan(bo.ema[:, 2:]).all()
        np.testing.assert_allclose(bo.ema[0, :2], utterance(1, 250)[2][0, :2], atol=0.01)
    survey = Survey.of(data, [data])
    assert [len(session.channels) for session in survey.sessions] == [4, 2]
    assert not [found for found in survey.findings if found.title == "Drop-outs"][0].cases


def test_conditions_reach_the_data_and_a_change_outdates_them(workspace):
    (table := workspace.corpus / "conditions.txt").write_text("u14 sad\nu15 happy\nu00 sad\n")
    workspace.run(1)
    assert DataFolder.read(workspace.data / "test").conditions == {"u14": "sad", "u15": "happy"}
    assert not Origin.read(workspace.data / "test").corpus_has_changed()
    os.utime(table, (1, 1))
    assert Origin.read(workspace.data / "test").corpus_has_changed()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id\tlabel\r\na\tvery sad\r\nb 2\tcalm\t\r\n\t\r\n", "utf-16"),
        ('Emotions;\n"a.wav";"very sad"\nb_2; calm\nother;calm', "utf-8-sig"),
        ("# notes\na   very sad  # loud\n\nb 2 calm\na, very sad", "utf-8"),
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text, encoding):
    (path := tmp_path / "conditions.txt").write_bytes(text.encode(encoding))
    assert read_id_table(path, {"a", "b_2"}) == {"a": "very_sad", "b_2": "calm"}


@pytest.mark.parametrize("line", ["a calm", "b", "b,sad,loud", "b Sad", "B sad"])
def test_a_doubtful_line_is_named(tmp_path, line):
    (path := tmp_path / "conditions.txt").write_text(f"a sad\n{line}\n")
    with pytest.raises(UserError, match="conditions.txt, line 2"):
        read_id_table(path, {"a", "b"})


def test_a_test_speaker_gets_folders_that_go_when_no_longer_wanted(workspace):
    name_speakers(workspace)
    workspace.run(1, 1, "--test_speakers", "bo")
    found = [ids(workspace, name) for name in ("valid", "test", "test_seen")]
    # u07 shares half of its phone triples with u15, and so passes for the same sentence.
    assert found == [["u12"], ["u07", "u15"], ["u14"]]
    assert ids(workspace, "calibration") == ["u01", "u03", "u05", "u09", "u11", "u13"]
    assert Origin.read(workspace.data / "test").test_speakers == "bo"
    (workspace.data / "test_seen/notes").write_text("mine")
    workspace.run(1)
    assert not (workspace.data / "calibration").exists()
    assert [path.name for path in workspace.data.glob("test_seen/[!.]*")] == ["notes"]


def test_an_earlier_releases_origin_is_still_up_to_date(workspace):
    workspace.run(1)
    saved = json.loads((file := workspace.data / "test/corpus.json").read_text("utf-8"))
    file.write_text(json.dumps(dict(list(saved.items())[:6])))
    assert not Origin.read(file.parent).corpus_has_changed()


def readings(sentences_by_speaker):
    return [
        Utterance(
            f"{speaker}_{number}", np.zeros((1, 1)), TimedPhones((f"s{number}",), (1,)), speaker
        )
        for speaker, numbers in sentences_by_speaker.items()
        for number in numbers
    ]


@given(st.lists(st.sets(st.integers(0, 59), min_size=8), min_size=3, max_size=3))
def test_a_test_speaker_and_their_sentences_are_unseen(chosen):
    everything = readings(dict(zip("abc", chosen, strict=True)))
    sets = split_utterances(everything, ["c"])
    who = {name: {member.speaker for member in own} for name, own in sets.items()}
    said = {name: {member.labels.phones for member in own} for name, own in sets.items()}
    assert who["train"] == who["valid"] == {"a", "b"} and who["test"] == who["calibration"] == {"c"}
    for held, other in product({"test", "test_seen"} & {*sets}, ["train", "valid", "calibration"]):
        assert said[held].isdisjoint(said[other])
    assert said["train"].isdisjoint(said["valid"])
    assert sum(map(len, sets.values())) == len(everything)


def test_lists_that_leave_no_unseen_sentence_are_refused():
    lists = {"train": ["a_0", "a_1", "b_1"], "valid": ["a_2", "b_2"], "test": ["b_0"]}
    with pytest.raises(UserError, match="b reads no test sentence"):
        split_utterances(readings({"a": range(3), "b": range(3)}), ["b"], lists=lists)
