"""A recipe's folders as release 0.1.0 left them, on simulated data. They are never made again."""

import json
import shutil
import tarfile

import pytest

from tests.workspace import ROOT

FOLDER = ROOT / "tests/released_v1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture
def run(tmp_path, monkeypatch, p2a):
    with tarfile.open(FOLDER / "recipe.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    monkeypatch.chdir(tmp_path)

    def run(*options):
        status, _, messages = p2a("run", "--corpus_dir=corpus", "--nj=1", *options)
        assert status == 0, messages
        return messages

    return run


def read(path):
    with open(path) as stream:  # noqa: PTH123
        return json.load(stream)


def test_a_half_trained_experiment_scores_the_same_and_continues(run, tmp_path):
    shutil.rmtree("corpus")
    tiny = "--train_config=tiny.yaml", "--tag=tiny"
    run(*tiny, "--stage=7")
    before = read("exp/tiny/test/scores.json")["rmse_mm"]
    assert before == pytest.approx(EXPECTED["test_rmse_mm_after_2_epochs"], abs=1e-4)
    assert "Resuming" in run(*tiny, "--stage=2", "--train_args=--max_epoch 4")
    assert not (tmp_path / "exp/tiny.old1").exists()
    losses = [epoch["valid_loss"] for epoch in read("exp/tiny/history.json")]
    assert losses[:2] == EXPECTED["valid_losses"][:2]
    # The average that 0.1.0 validated lagged by one update, of the 12 in an epoch here.
    assert losses[2:] == pytest.approx(EXPECTED["valid_losses"][2:], rel=0.08)
    assert read("exp/tiny/test/scores.json")["rmse_mm"] == pytest.approx(
        EXPECTED["test_rmse_mm"], rel=0.05
    )


def test_its_folders_count_as_ours(run, tmp_path, p2a):
    run("--download_model=p2a_other.zip")
    assert [path.name for path in tmp_path.glob("exp/p2a_other*")] == ["p2a_other"]
    assert "0 are left to train" in run("--study=pair.yaml")
    assert (
        p2a("predict", "p2a_other.zip", "corpus/u00.TextGrid", "--out=predicted", "--measures")[0]
        == 0
    )
    run("--train_config=tiny.yaml", "--tag=tiny", "--train_args=--seed 3")
    assert (tmp_path / "exp/tiny.old1/p2a_tiny.zip").exists()
