import shutil

import kaldiio
import numpy as np
import pytest

from p2a_plugin.errors import UserError
from p2a_plugin.formats.data_folder import DataFolder
from tests.writers import CHANNELS, utterance, write_csv, write_est, write_textgrid


def test_the_data_folder_is_kaldis(finished):
    def table(name):
        lines = (finished.data / "test" / name).read_text("utf-8").splitlines()
        return dict(line.split(" ", 1) for line in lines)

    intervals, _, _ = utterance(14, 250)
    assert table("text")["u14"].split() == [phone or "sil" for _, _, phone in intervals]
    ends = np.cumsum(list(map(int, table("durations")["u14"].split())))
    np.testing.assert_allclose(ends / 200, [end for _, end, _ in intervals], atol=0.008)
    assert kaldiio.load_scp(str(finished.data / "test/ema.scp"))["u14"].shape == (ends[-1], 4)
    assert table("wav.scp")["u14"] == str(finished.corpus / "u14.wav")
    assert table("utt2spk") == {"u14": "corpus", "u15": "corpus"}
    assert table("spk2utt") == {"corpus": "u14 u15"}


def test_channels_go_by_name_in_any_format_and_order(workspace, finished, capsys):
    _, times, positions = utterance(14, 250)
    (workspace.corpus / "u14.csv").unlink()
    reordered = np.column_stack([positions[:, ::-1], times])
    write_est(workspace.corpus / "u14.ema", times, reordered, [*CHANNELS[::-1], "lip_z"])
    (workspace.corpus / "._u15.csv").write_bytes(b"\0a resource fork")
    (workspace.corpus / "test.txt").write_bytes(b"\xef\xbb\xbfu14.wav \r\n\r\nu15")
    workspace.run(1)
    ours, clean = (DataFolder.read(each.data / "test") for each in (workspace, finished))
    np.testing.assert_allclose(ours.utterances[0].ema, clean.utterances[0].ema, atol=1e-3)
    assert "not lip_z" in capsys.readouterr().err


def test_without_lists_a_split_is_drawn(workspace):
    for path in workspace.corpus.glob("*.txt"):
        path.unlink()
    workspace.run(1)
    sizes = [
        len(DataFolder.read(workspace.data / n).utterances) for n in ("train", "valid", "test")
    ]
    assert sizes == [12, 2, 2]


def rewrite(corpus, scale=1, columns=4, delay=0):
    _, times, positions = utterance(3, 250)
    write_csv(corpus / "u03.csv", times + delay, scale * positions[:, :columns], CHANNELS[:columns])


FAULTS = {
    "no label file for u03": lambda corpus: (corpus / "u03.TextGrid").unlink(),
    "no EMA file for u03": lambda corpus: (corpus / "u03.csv").unlink(),
    "u03 has more than one EMA file": lambda corpus: (corpus / "u03.ema").touch(),
    "test.txt: u03 is also in .*train.txt": lambda corpus: (corpus / "test.txt").write_text("u03"),
    "u03.csv: no channel lip_x": lambda corpus: rewrite(corpus, columns=2),
    "u03.csv: .* cannot be in mm": lambda corpus: rewrite(corpus, scale=100),
    "u03.csv: no positions from": lambda corpus: rewrite(corpus, delay=60),
    "u03.TextGrid: nothing but silence": lambda corpus: write_textgrid(
        corpus / "u03.TextGrid", [(0, 1, "sil")]
    ),
    "(?s)2 recordings.*u01.csv.*u02.csv": lambda corpus: [
        (corpus / name).write_text("") for name in ("u01.csv", "u02.csv")
    ],
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_and_the_prepared_data_stay(workspace, message):
    workspace.run(1)
    before = DataFolder.read(workspace.data / "train").digest
    FAULTS[message](workspace.corpus)
    with pytest.raises(UserError, match=message):
        workspace.run(1)
    assert DataFolder.read(workspace.data / "train").digest == before


def test_hand_made_folders_are_used_and_never_overwritten(workspace, finished):
    shutil.copytree(finished.data, workspace.data, ignore=shutil.ignore_patterns("corpus.json"))
    with pytest.raises(UserError, match="files that stage 1 did not write"):
        workspace.run(1)
    workspace.run(2, 8)
    assert "on hand-made data" in (workspace.experiment / "RESULTS.md").read_text("utf-8")


def test_the_check_finds_planted_faults_and_none_in_a_clean_corpus(workspace, finished):
    assert (finished.root / "exp/corpus_check.txt").read_text() == "Nothing odd found.\n"
    for seed in range(16):
        intervals, times, positions = utterance(seed, 250)
        write_csv(workspace.corpus / f"u{seed:02d}.csv", times, positions / 10)
    write_textgrid(workspace.corpus / "u00.TextGrid", [(0, 0.5, "rare")])
    write_textgrid(workspace.corpus / "u15.TextGrid", [(0, 0.5, "new")])
    write_csv(workspace.corpus / "u01.csv", times[:100], positions[:100] / 10)
    (workspace.corpus / "u02.wav").write_bytes(b"RIFF")
    workspace.run(1, 2)
    found = (workspace.root / "exp/corpus_check.txt").read_text("utf-8")
    for finding in (
        "times: rare.",
        "lacks: new.",
        "not look like mm",
        "u01 (+0.",
        "u02 (unreadable)",
    ):
        assert finding in found
