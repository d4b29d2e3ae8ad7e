"""p2a replaces or moves only what it wrote and nobody has changed since."""

import json
import shutil

import kaldiio
import numpy as np
import pytest

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import write_text
from tests.workspace import ROOT

DEMO_MODEL, DEMO = ROOT / "tests/packed_v1/brnn_default.zip", ROOT / "egs2/demo/p2a1/corpus"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_unchanged_outputs_are_replaced_wherever_their_folder_goes(tmp_path):
    write_text(tmp_path / "a/ours", "1")
    (folder := (tmp_path / "a").rename(tmp_path / "b")).joinpath("theirs").write_text("mine")
    (folder / "link").symlink_to("ours")
    write_text(folder / "ours", "2")
    for name in "theirs", "link":
        with pytest.raises(UserError, match=f"{name} was not written by p2a"):
            write_text(folder / name, "3")
    (folder / "ours").write_text("edited")
    with pytest.raises(UserError, match="ours was changed after"):
        write_text(folder / "ours", "4")
    assert [path.read_text() for path in sorted(folder.glob("[!.]*"))] == ["edited"] * 2 + ["mine"]


def test_downloaded_models_and_studies_never_share_a_folder(workspace, finished, p2a):
    workspace.run(1, 9)
    ours, expdir = contents(workspace.experiment), workspace.root / "exp"
    workspace.run(7, 8, "--download_model", finished.experiment)
    first = contents(expdir / "p2a_tiny")
    for _ in range(2):
        workspace.run(7, 8, "--download_model", workspace.packed)
    (second,) = expdir.glob("p2a_tiny_*")
    assert (second / "RESULTS.md").exists()
    with pytest.raises(UserError, match="holds an experiment, and cannot also hold the scores"):
        workspace.run(7, 8, "--download_model", finished.packed, "--tag", "tiny")
    with pytest.raises(UserError, match="holds the scores of the model"):
        workspace.run(6, 6, "--tag", "p2a_tiny")
    assert "also hold a study" in p2a("study", "smoke", *workspace.options(), "--tag", "tiny")[2]
    assert (contents(workspace.experiment), contents(expdir / "p2a_tiny")) == (ours, first)


def test_no_stage_writes_into_a_users_folder(workspace, finished):
    own = workspace.root / "own/train"
    shutil.copytree(finished.data / "train", own, ignore=shutil.ignore_patterns(".*", "*.json"))
    before = contents(own), contents(workspace.corpus)
    with pytest.raises(UserError, match="not from p2a. Give another --dumpdir"):
        workspace.run(1, 3, "--dumpdir", own.parent)
    with pytest.raises(UserError, match="not from p2a. Give another --tag"):
        workspace.run(1, 9, "--expdir", workspace.root, "--tag", "corpus")
    assert (contents(own), contents(workspace.corpus)) == before
    (workspace.data / "test/text").write_text("edited\n")
    with pytest.raises(UserError, match="text was changed"):
        workspace.run(1)
    assert json.loads((workspace.data / "train/corpus.json").read_text())["signature"]


def test_an_experiment_moves_aside_only_if_all_of_it_is_ours(workspace, p2a):
    workspace.run(1, 9)
    old = dict(kaldiio.load_scp(str(workspace.experiment / "test/ema.scp")))
    with pytest.raises(UserError, match="p2a_tiny.zip, which this run reads"):
        workspace.run(6, 6, "--tag=tiny", "--train_args", f"--pretrained '{workspace.packed}'")
    (notes := workspace.experiment / "notes.txt").write_text("mine")
    workspace.configure(seed=5)
    with pytest.raises(UserError, match="notes.txt, which p2a did not write"):
        workspace.run(6)
    notes.unlink()
    score = workspace.json("test/scores.json")["rmse_mm"]
    workspace.run(6, 8)
    aside = workspace.root / "exp/tiny.old1/test"
    np.testing.assert_array_equal(kaldiio.load_scp(str(aside / "ema.scp"))["u15"], old["u15"])
    assert f"{score:.3f}" in p2a("score", workspace.data / "test", aside)[1]


def test_more_training_shelves_the_old_zip_and_scores(workspace):
    workspace.run(1, 9)
    old = workspace.packed.read_bytes(), workspace.json("test/scores.json")
    workspace.configure(max_epoch=3)
    workspace.run(6)
    assert not {"p2a_tiny.zip", "RESULTS.md", "test"} & {
        n.name for n in workspace.experiment.iterdir()
    }
    shelved = (workspace.experiment / "earlier_results1/p2a_tiny.zip").read_bytes()
    assert (shelved, workspace.json("earlier_results1/test/scores.json")) == old
    workspace.configure(seed=5)
    workspace.run(6)
    assert (workspace.root / "exp/tiny.old1/earlier_results1").exists()


def test_the_commands_keep_what_users_made_or_edited(workspace, finished, p2a, tmp_path):
    out, recording = tmp_path / "out", workspace.corpus / "u15.csv"
    predict = "predict", finished.packed, workspace.corpus / "u15.TextGrid", "--out", out
    assert p2a(*predict)[0] == p2a(*predict, "--measures")[0] == 0
    shutil.copy(recording, out)
    assert "u15.csv was changed" in p2a(*predict)[2]
    assert (out / "u15.csv").read_bytes() == recording.read_bytes()

    before = contents(workspace.corpus)
    simulated = "predict", DEMO_MODEL, DEMO / "demo_010.TextGrid", "--out", workspace.corpus
    assert "is not simulated" in p2a(*simulated)[2]
    scored = "score", workspace.corpus, workspace.corpus, "--json", workspace.corpus / "test.txt"
    assert "was not written by p2a" in p2a(*scored)[2]
    assert contents(workspace.corpus) == before

    say = "say", DEMO_MODEL, "hello", "--out", tmp_path / "said"
    assert p2a(*say)[0] == 0
    (grid := tmp_path / "said/hello.TextGrid").write_text("edited")
    assert p2a(*say)[0] == 1 and grid.read_text() == "edited"


@pytest.mark.parametrize("folder", ["data/test", "dump/train", "exp/tiny/test"])
def test_predictions_do_not_replace_a_recipes_positions(finished, p2a, tmp_path, folder):
    out = shutil.copytree(finished.root / folder, tmp_path / "out")
    before, labels = contents(out), finished.corpus / "u15.TextGrid"
    status, _, said = p2a("predict", finished.packed, labels, "--out", out, "--format", "ark")
    assert status == 1 and "belongs to a recipe" in said
    assert contents(out) == before


@pytest.mark.parametrize("recording", ["u15.mat", "u15.POS", "u15.ema"])
def test_a_prediction_does_not_hide_a_recording_in_another_format(
    finished, p2a, tmp_path, recording
):
    (tmp_path / recording).write_bytes(b"measured")
    labels = finished.corpus / "u15.TextGrid"
    status, _, said = p2a("predict", finished.packed, labels, "--out", tmp_path)
    assert status == 1 and "taken for that recording" in said
    assert not (tmp_path / "u15.csv").exists()
