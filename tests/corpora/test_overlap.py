import shutil
from dataclasses import replace

import pytest

from p2a_plugin.corpora.overlap import Overlap, content_key, count_overlap, sentence_key
from p2a_plugin.formats.data_folder import DataFolder
from tests.writers import write_textgrid


def prepared(workspace):
    workspace.run(1)
    return [DataFolder.read(workspace.data / name) for name in ("train", "valid", "test")]


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [("csv", Overlap(1, 1)), ("wav", Overlap(1, 1)), ("TextGrid", Overlap(0, 1))],
)
def test_what_a_listed_set_shares_with_training_is_counted(workspace, capsys, suffix, expected):
    # With so few phones, the toy's test sentences pass for readings of training ones.
    write_textgrid(workspace.corpus / "u14.TextGrid", [(0, 0.9, "a")])
    write_textgrid(workspace.corpus / "u15.TextGrid", [(0, 0.9, "i")])
    train, _, test = prepared(workspace)
    assert count_overlap([train], test) == Overlap(0, 0)
    shutil.copy(workspace.corpus / f"u00.{suffix}", workspace.corpus / f"u15.{suffix}")
    train, _, test = prepared(workspace)
    assert count_overlap([train], test) == expected
    assert ("u00 = u15" in capsys.readouterr().err) == bool(expected.content)


def test_without_labels_sentences_are_unknown_unless_the_corpus_names_them(workspace, capsys):
    for path in *workspace.corpus.glob("*.txt"), *workspace.corpus.glob("*.TextGrid"):
        path.unlink()
    for path in list(workspace.corpus.glob("*.csv")):
        shutil.copy(path, path.with_stem(f"{path.stem}b"))
    train, valid, test = prepared(workspace)
    printed = capsys.readouterr().err
    assert "drawn by recording" in printed and "by sentence" not in printed
    assert count_overlap([train, valid], test) == Overlap(0, None)
    assert sentence_key(test.utterances[0]) is None
    for data in train, test:
        lines = [f"{utterance.name} s{place}\n" for place, utterance in enumerate(data.utterances)]
        (data.path / "sentences").write_text("".join(lines))
    assert count_overlap([train], test) == Overlap(0, len(test.utterances))


def test_keys_ignore_ids_and_the_order_of_channels(workspace):
    train = prepared(workspace)[0]
    renamed = replace(train.select(train.channels[::-1]).utterances[0], name="other")
    for key in content_key, sentence_key:
        assert key(renamed) == key(train.utterances[0])
        assert len(set(map(key, train.utterances))) == len(train.utterances)
