import json
import shutil
import subprocess
import sys

import kaldiio
import numpy as np
import pytest
from praatio import textgrid

from p2a_plugin import Articulator
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.writers import write_csv, write_praat
from tests import writers
from tests.phone_sets import SETS
from tests.workspace import Workspace
from tests.writers import CHANNELS, utterance, write_textgrid


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def test_every_format_holds_the_same_positions(finished_tmdn, p2a, tmp_path):
    audio, forms = finished_tmdn.corpus / "u15.wav", ("csv", "npy", "est", "ark")
    options = "--out", tmp_path, "--format", *forms, "--std", "--measures"
    assert p2a("predict", finished_tmdn.packed, audio, *options)[0] == 0
    result, csv = (
        Articulator.from_pretrained(finished_tmdn.packed)(audio=audio),
        table(tmp_path / "u15.csv"),
    )
    names, matrix = (tmp_path / "channels").read_text().split(), np.load(tmp_path / "u15.npy")
    assert list(csv.dtype.names) == ["time", *names] and names[:5] == [
        *CHANNELS,
        "tongue_tip_x_std",
    ]
    np.testing.assert_allclose(matrix[:, :8], np.hstack([result.mm, result.std]), atol=1e-4)
    np.testing.assert_allclose(csv["lip_speed"], result.measures()["lip_speed"], atol=1e-2)
    np.testing.assert_allclose(csv["time"], result.times)
    np.testing.assert_array_equal(read_est(tmp_path / "u15.ema").values, matrix)
    np.testing.assert_array_equal(kaldiio.load_scp(str(tmp_path / "ema.scp"))["u15"], matrix)


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not installed")
def test_praat_reads_its_format(tmp_path):
    write_praat(tmp_path / "a.Sound", [], np.arange(600.0).reshape(200, 3))
    lines = 'Read from file: "a.Sound"', 'v = Get value at time: 2, 0.5, "linear"', "writeInfo: v"
    (tmp_path / "read.praat").write_text("\n".join(lines))
    assert float(
        subprocess.check_output(["praat", "--run", tmp_path / "read.praat"])
    ) == pytest.approx(301)


def test_a_name_is_no_formula(tmp_path):
    write_csv(tmp_path / "a.csv", ["=1+1_x"], np.array([[-1.0]]))
    assert (tmp_path / "a.csv").read_text() == "time,'=1+1_x\n0.000,-1.000\n"


def test_bad_files_are_reported_and_the_rest_are_written(finished_tmdn, workspace, p2a, tmp_path):
    corpus = workspace.corpus
    (corpus / "u03.TextGrid").write_text("broken")
    (corpus / "u04.wav").write_bytes((corpus / "u04.wav").read_bytes()[:3000])
    (corpus / "u05.wav").unlink()
    status, _, messages = p2a(
        "predict", finished_tmdn.packed, corpus, "absent.wav", "--out", tmp_path / "out"
    )
    assert status == 1 and "4 input(s) failed, and 13 were written" in messages
    assert all(
        name in messages for name in ("u03.TextGrid", "u04.wav", "u05.TextGrid", "absent.wav")
    )
    assert len(list((tmp_path / "out").glob("*.csv"))) == 13


def test_lists_and_ctm_files(finished, p2a, tmp_path):
    scp, ctm, labels = tmp_path / "a.scp", tmp_path / "b.ctm", finished.corpus / "u00.TextGrid"
    scp.write_text(f"first {labels}\n../outside {labels}\n")
    ctm.write_text("x 1 0 0.1 a\nx 1 0.1 0.1 i\ny 1 0 0.3 s\n")
    assert (
        "cannot be a file's name"
        in p2a("predict", finished.packed, scp, ctm, "--out", tmp_path / "out")[2]
    )
    assert sorted(path.stem for path in tmp_path.rglob("*.csv")) == ["first", "x", "y"]
    assert len(table(tmp_path / "out/y.csv")) == 61
    scp.write_text(f"a touch {tmp_path}/ran |\n")
    assert "Commands are not run" in p2a("predict", finished.packed, scp, "--out", tmp_path)[2]


def test_recordings_are_never_overwritten_but_predictions_are(finished, workspace, p2a):
    corpus = workspace.corpus
    recorded = (corpus / "u00.csv").read_bytes()
    (corpus / "u01.csv").unlink()
    for _ in range(2):
        assert p2a("predict", finished.packed, corpus / "u01.TextGrid", "--out", corpus)[0] == 0
    refusal = p2a("predict", finished.packed, corpus, "--out", corpus)[2]
    assert "u00.csv was not written by p2a" in refusal
    assert (corpus / "u00.csv").read_bytes() == recorded


def test_score_gives_stage_8s_figures_from_any_kind_of_folder(finished, p2a, tmp_path):
    out, figures = tmp_path / "out", tmp_path / "scores.json"
    p2a("predict", finished.packed, finished.corpus, "--out", out)
    expected = finished.json("test/scores.json")
    for reference in finished.corpus, finished.data / "test":
        for predicted in out, finished.experiment / "test":
            status, shown, _ = p2a("score", reference, predicted, "--json", figures)
            assert status == 0 and f"{expected['pearson']:.3f}" in shown
            assert json.loads(figures.read_text())["rmse_mm"] == pytest.approx(
                expected["rmse_mm"], abs=1e-4
            )

    p2a(
        "predict",
        finished.packed,
        finished.corpus,
        "--out",
        both := tmp_path / "both",
        "--format",
        "ark",
        "csv",
    )
    assert p2a("score", finished.corpus, both)[0] == 0
    shutil.copy(finished.corpus / "u14.csv", both)
    assert "Keep only one" in p2a("score", finished.corpus, both)[2]

    lines = (out / "u15.csv").read_text().splitlines()
    for kept, message in (lines[:60], "speech goes on"), (lines[:60] + lines[70:], "has gaps"):
        (out / "u15.csv").write_text("\n".join(kept))
        assert message in p2a("score", finished.corpus, out)[2]
    (out / "u15.csv").unlink()
    assert "no trajectory for u15" in p2a("score", finished.corpus, out)[2]


def test_scores_in_other_coordinates_say_so(finished, workspace, p2a, capsys):
    assert "constant" not in p2a("score", finished.corpus, finished.experiment / "test")[1]
    assert "constant" not in (finished.experiment / "RESULTS.md").read_text()
    for seed in range(16):
        _, times, positions = utterance(seed, 250)
        writers.write_csv(workspace.corpus / f"u{seed:02d}.csv", times, positions + 30)
    assert "a constant 30.0 mm" in p2a("score", finished.corpus, workspace.corpus)[1]
    workspace.run(1)
    workspace.run(7, 8, "--download_model", finished.packed)
    assert "test, unseen speaker" in capsys.readouterr().out


def test_say(tmp_path, p2a):
    workspace = Workspace(tmp_path, epochs=1)
    for number, path in enumerate(sorted(workspace.corpus.glob("*.TextGrid"))):
        phones = [SETS["demo"][(8 * number + n) % 40] for n in range(8)]
        write_textgrid(path, [(n / 10, (n + 1) / 10, phone) for n, phone in enumerate(phones)])
    workspace.run(1, 9)
    assert workspace.json("test/scores.json")["durations"]["phone_mean_rmse_ms"] < 5
    for name, rate in ("usual", 1), ("fast", 2):
        options = "--out", tmp_path, "--name", name, "--rate", rate, "--animate"
        assert p2a("say", workspace.packed, "A <b>, too", *options)[0] == 0
    grid = textgrid.openTextgrid(str(tmp_path / "usual.TextGrid"), includeEmptyIntervals=False)
    assert [each.label for each in grid.getTier("phones")][-4:] == ["B", "IY", "T", "UW"]
    usual, fast = (table(tmp_path / f"{name}.csv")["time"][-1] for name in ("usual", "fast"))
    assert usual == pytest.approx(1.1, abs=0.02) and fast == pytest.approx(usual / 2, abs=0.01)
    assert "A &lt;b&gt;, too" in (tmp_path / "usual.html").read_text()


def test_predicting_from_phones_loads_nothing_that_it_does_not_need(finished_default, tmp_path):
    program = "import sys; from p2a_plugin.bin import cli; cli.main(); print(*sys.modules)"
    words = (
        "predict",
        finished_default.packed,
        finished_default.corpus / "u00.TextGrid",
        "--out",
        tmp_path,
    )
    loaded = set(
        subprocess.check_output([sys.executable, "-c", program, *words], text=True).split()
    )
    assert (tmp_path / "u00.csv").exists()
    assert not loaded & {"espnet2", "scipy.signal", "panphon", "soundfile", "matplotlib"}
