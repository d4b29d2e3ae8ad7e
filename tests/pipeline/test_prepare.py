import os
import re
import shutil
from itertools import combinations

import kaldiio
import numpy as np
import pytest

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.table import read_csv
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
    sets = [DataFolder.read(workspace.data / n).utterances for n in ("train", "valid", "test")]
    assert sum(map(len, sets)) == 16 and len(sets[0]) > 9 and all(sets)
    # With so few phones, some of these random sentences pass for readings of one.
    alike = []
    for (one, a), (other, b) in combinations([(n, u) for n in range(3) for u in sets[n]], 2):
        ours, theirs = ({n.labels.phones[k : k + 3] for k in range(8)} for n in (a, b))
        alike += [one == other] * (4 * len(ours & theirs) >= len(ours) + len(theirs))
    assert alike and all(alike)


def rewrite(corpus, scale=1, columns=4):
    _, times, positions = utterance(3, 250)
    write_csv(corpus / "u03.csv", times, scale * positions[:, :columns], CHANNELS[:columns])


FAULTS = {
    "no timed phones for u03": lambda corpus: (corpus / "u03.TextGrid").unlink(),
    "no EMA file for u03": lambda corpus: (corpus / "u03.csv").unlink(),
    "u03 has more than one EMA file": lambda corpus: (corpus / "u03.ema").touch(),
    "test.txt: u03 is also in .*train.txt": lambda corpus: (corpus / "test.txt").write_text("u03"),
    "u03.csv: no channel lip_x": lambda corpus: rewrite(corpus, columns=2),
    "u03.csv: .* cannot be in mm": lambda corpus: rewrite(corpus, scale=100),
    "u03.csv: its coils lie 0.1 times": lambda corpus: rewrite(corpus, scale=0.1),
    "u03.TextGrid: its phones go on to 900 s": lambda corpus: write_textgrid(
        corpus / "u03.TextGrid", [(0, 900, "a")]
    ),
    "u03.csv: no positions from": lambda corpus: write_textgrid(
        corpus / "u03.TextGrid", [(3, 4, "a")]
    ),
    "u03.csv: no positions, since no coil moves": lambda corpus: rewrite(corpus, scale=0),
    "u03.TextGrid: the phone a at 1 s lasts 60 s": lambda corpus: [
        write_textgrid(corpus / "u03.TextGrid", [(0, 1, "i"), (1, 61, "a")]),
        write_csv(
            corpus / "u03.csv", np.arange(6100) / 100, np.resize(utterance(3, 100)[2], (6100, 4))
        ),
    ],
    "u03.TextGrid: nothing but silence": lambda corpus: write_textgrid(
        corpus / "u03.TextGrid", [(0, 1, "sil")]
    ),
    "(?s)2 problems.*u01.csv.*u02.csv": lambda corpus: [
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
    for table in workspace.data.glob("*/utt2spk"):
        table.write_text(re.sub(r"(\S+) .*", r"\1 \1", table.read_text()))
    workspace.run(2, 8)
    assert (workspace.root / "exp/corpus_check.html").read_text("utf-8").count("<h2>") == 1
    assert "on hand-made data" in (workspace.experiment / "RESULTS.md").read_text("utf-8")


def test_stage_2_refuses_a_standardised_hand_made_folder(workspace):
    workspace.run(1)
    (workspace.data / "train/corpus.json").unlink()
    data = DataFolder.read(workspace.data / "train")
    frames = np.concatenate([utterance.ema for utterance in data.utterances])
    for old in data.utterances:
        old.ema[:] = (old.ema - frames.mean(0)) / frames.std(0)
    data.write()
    with pytest.raises(UserError, match="train: u00 and the others: .* standardised"):
        workspace.run(2)


def test_every_problem_is_listed_at_once(workspace):
    messages = [key for key in FAULTS if key.startswith(("test.txt", "(?s)"))]
    for message in messages:
        FAULTS[message](workspace.corpus)
    (workspace.corpus / "u01.TextGrid").write_text("")
    (workspace.corpus / "u04.csv").unlink()
    (workspace.corpus / "u05.TextGrid").unlink()
    rewrite(workspace.corpus, scale=0.1)
    with pytest.raises(UserError, match="has 7 problems") as caught:
        workspace.run(1)
    for part in (
        "u03 is also",
        "u01.csv",
        "u01.TextGrid",
        "u02.csv",
        "for u04",
        "for u05",
        "u03.csv",
    ):
        assert part in str(caught.value)


def test_a_corpus_in_centimetres_stops_until_it_says_so(workspace):
    for seed in range(16):
        _, times, positions = utterance(seed, 250)
        write_csv(workspace.corpus / f"u{seed:02d}.csv", times, positions / 10)
    with pytest.raises(UserError, match="u00.csv and the others: .* look like cm"):
        workspace.run(1)
    (workspace.corpus / "corpus.yaml").write_text("unit: cm")
    workspace.run(1)
    assert DataFolder.read(workspace.data / "test").utterances[0].ema[0, 0] == pytest.approx(
        110, abs=1
    )


@pytest.mark.parametrize("fault", ["ema.scp", "wav.scp", "pickle"])
def test_pipes_and_pickles_are_refused_whichever_stage_comes_first(workspace, fault):
    workspace.run(1, 7)
    folder, marker = workspace.data / "train", workspace.root / "ran"

    class Touch:
        def __reduce__(self):
            return marker.touch, ()

    (folder / "corpus.json").unlink()
    if fault == "pickle":
        files = str(folder / "ema.ark"), {"u00": Touch()}, str(folder / "ema.scp")
        kaldiio.save_ark(*files, write_function="pickle")
    else:
        (folder / fault).write_text(f"u00 touch '{marker}' |\n", "utf-8")
    for stage in range(2, 10):
        with pytest.raises(UserError, match="scp: .*(file.ark:offset|not a command|not a matrix)"):
            workspace.run(stage)
    assert not marker.exists()


def test_a_file_that_crashes_its_reader_is_named_among_the_other_problems(workspace, monkeypatch):
    def crashing(path):
        return os._exit(139) if path.stem == "u05" else read_csv(path)

    monkeypatch.setattr("p2a_plugin.corpora.sensors.read_csv", crashing)
    (workspace.corpus / "u09.csv").write_text("")
    with pytest.raises(UserError, match="(?s)2 problems.*u05.csv: reading it crashed.*u09.csv"):
        workspace.run(1, 1, "--nj", 2)


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ("axes: {back: -x, up: y}\nsensors: {tongue_tip: tongue_tip, lower_lip: lip}", "behind"),
        ("delay: 60", "^corpus.yaml: a delay of 60 s"),
    ],
)
def test_a_slip_in_the_description_is_one_error(workspace, description, cause):
    (workspace.corpus / "corpus.yaml").write_text(description)
    with pytest.raises(UserError, match=cause) as error:
        workspace.run(1)
    assert "\n" not in str(error.value) and not (workspace.data / "train").exists()


def test_files_without_y_are_told_to_name_their_axes(workspace):
    for path in workspace.corpus.glob("*.csv"):
        path.write_text(path.read_text().replace("_y", "_z"))
    with pytest.raises(UserError, match="which way its axes point"):
        workspace.run(1)


def test_a_run_without_a_validation_set_trains_on_its_utterances(workspace):
    workspace.run(1)
    workspace.run(1, 4, "--valid_set", "train")
    assert len(DataFolder.read(workspace.data / "train").utterances) == 14
    with pytest.raises(UserError, match="valid/ema.scp is missing. Run stage 1"):
        workspace.run(3)
