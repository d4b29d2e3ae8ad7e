import shutil

import filelock
import pytest
import torch
import yaml

from p2a_plugin.bin import p2a_stage
from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import write_text
from p2a_plugin.task.trainer import P2ATrainer
from tests.writers import utterance, write_csv, write_folder_corpus


def shift(workspace, seed):
    _, times, positions = utterance(seed, 250)
    write_csv(workspace.corpus / f"u{seed:02d}.csv", times, positions + 5)


def needs(workspace, start, stage, *options):
    with pytest.raises(UserError, match=f"Run stage {stage} first"):
        workspace.run(start, start, *options)


def test_a_late_start_names_the_first_stage_that_is_missing(workspace):
    for start in range(2, 10):
        needs(workspace, start, 1)
    workspace.run(1)
    for missing in range(3, 7):
        for start in range(missing + 1, 10):
            needs(workspace, start, missing)
        workspace.run(missing)
    needs(workspace, 8, 7)


def test_new_training_data_redo_everything_and_lose_nothing(workspace):
    workspace.run(1, 7)
    old = (workspace.experiment / "checkpoint.pth").read_bytes()
    shift(workspace, 0)
    needs(workspace, 6, 1)
    for stage in 1, 3, 4, 5:
        workspace.run(stage)
        needs(workspace, 8, {1: 3}.get(stage, stage + 1))
    workspace.run(6)
    assert (workspace.root / "exp/tiny.old1/checkpoint.pth").read_bytes() == old
    assert "resumed" not in (workspace.experiment / "train.log").read_text("utf-8")
    needs(workspace, 8, 7)


def test_new_test_data_need_only_new_predictions(workspace):
    workspace.run(1, 7)
    saved = (workspace.experiment / "checkpoint.pth").stat().st_mtime_ns
    shift(workspace, 15)
    workspace.run(1, 6)
    assert (workspace.experiment / "checkpoint.pth").stat().st_mtime_ns == saved
    needs(workspace, 8, 7)


def test_another_corpus_is_not_mistaken_for_the_prepared_one(workspace):
    workspace.run(1)
    write_folder_corpus(workspace.root / "other")
    needs(workspace, 3, 1, "--corpus_dir", workspace.root / "other")
    shutil.rmtree(workspace.corpus)
    workspace.run(3)


def test_a_changed_dump_is_not_trained_on(workspace):
    workspace.run(1, 5)
    (workspace.root / "dump/train/ema.scp").write_text("u00 false |\n")
    needs(workspace, 6, 3)


def test_a_model_whose_dump_changed_under_it_is_never_used(workspace, monkeypatch):
    workspace.run(1, 5)
    validate = P2ATrainer.validate_one_epoch

    def validate_after_another_runs_dump(**arguments):
        write_text(workspace.root / "dump/train/text", "u00 a\n")
        validate(**arguments)

    monkeypatch.setattr(P2ATrainer, "validate_one_epoch", validate_after_another_runs_dump)
    with pytest.raises(UserError, match="changed while"):
        workspace.run(6)
    workspace.run(3, 5)
    needs(workspace, 7, 6)


def test_a_changed_config_starts_afresh_but_a_comment_does_not(workspace):
    workspace.run(1, 6)
    workspace.config.write_text(workspace.config.read_text() + "# a comment\n")
    workspace.run(6, 7)
    assert not (workspace.root / "exp/tiny.old1").exists()
    workspace.configure(optim_conf={"lr": 0.002})
    needs(workspace, 7, 6)
    workspace.run(6)
    assert [record["rate"] for record in workspace.json("history.json")] == pytest.approx(
        [0.002] * 2
    )
    assert (workspace.root / "exp/tiny.old1/checkpoint.pth").exists()


def test_more_epochs_continue_and_fewer_start_afresh(workspace):
    workspace.run(1, 7)
    first = workspace.json("history.json")
    workspace.configure(max_epoch=3)
    workspace.run(6)
    assert workspace.json("history.json")[:-1] == first
    needs(workspace, 8, 7)
    workspace.run(6, 6, "--tag", "straight")
    resumed, straight = (workspace.root / f"exp/{n}/latest.pth" for n in ("tiny", "straight"))
    torch.testing.assert_close(torch.load(resumed), torch.load(straight), atol=0, rtol=0)
    workspace.configure(max_epoch=1)
    workspace.run(6)
    assert len(workspace.json("history.json")) == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model_conf": {"merge": "max"}}, "merge must be one of concat, sum, product"),
        ({"model_conf": {"unit": 3}}, "unit"),
        ({"optim_conf": {"lr": "1e-3"}}, "1.0e-3"),
        ({"scheduler_conf": {"patiense": 3}}, "patiense"),
        ({"grad_clip": 0}, "grad_clip should be greater than 0"),
    ],
)
def test_a_bad_config_is_named_and_moves_nothing(workspace, settings, cause):
    workspace.run(1, 6)
    workspace.configure(**settings)
    with pytest.raises(UserError, match=f"tiny.yaml: .*{cause}"):
        workspace.run(6)
    assert (workspace.experiment / "checkpoint.pth").exists()


def test_a_slip_on_the_command_line_is_traced_to_it(workspace):
    with pytest.raises(UserError, match="absent.yaml: no such file"):
        workspace.run(1, 1, "--train_config", "absent.yaml")
    with pytest.raises(UserError, match="--train_args adds: --model_conf cell=GRU"):
        workspace.run(1, 6, "--train_args", "--model_conf cell=GRU")


def test_more_epochs_in_the_default_config_continue_a_tagged_run(workspace):
    (workspace.root / "conf").mkdir()
    workspace.config = workspace.config.rename(workspace.root / "conf/train.yaml")
    tag_alone = "--recipe_dir", workspace.root, "--train_config", "", "--tag", "tiny"
    workspace.run(1, 6, *tag_alone)
    workspace.configure(max_epoch=3)
    workspace.run(6, 6, *tag_alone)
    assert len(workspace.json("history.json")) == 3


def test_a_tag_alone_trains_again_with_its_own_config_even_in_a_moved_recipe(workspace):
    (workspace.root / "conf").mkdir()
    shutil.copy(workspace.config, workspace.root / "conf/train.yaml")
    workspace.use_tmdn(max_epoch=1).run(1, 6, "--tag", "tiny", "--train_args", "--seed 7")
    shift(workspace, 0)
    moved = workspace.root.rename(workspace.root.with_name("moved"))
    tag_alone = [f"--recipe_dir={moved}", f"--corpus_dir={moved}/corpus", "--tag=tiny", "--nj=1"]
    for more, seed in ([], 7), (["--train_args=--seed 8"], 8):
        p2a_stage.main([*list(p2a_stage.STAGES)[:6], *tag_alone, *more])
        saved = yaml.safe_load((moved / "exp/tiny/config.yaml").read_text("utf-8"))
        assert (saved["model"], saved["seed"]) == ("tmdn", seed)
    assert (moved / "exp/tiny.old2").exists()
    with pytest.raises(UserError, match="tyni: no such experiment"):
        p2a_stage.main(["pack", *tag_alone, "--tag=tyni"])


def test_a_full_disk_moves_no_experiment_aside(workspace, monkeypatch):
    workspace.run(1, 6)
    workspace.configure(seed=5)

    def full(*_):
        raise OSError("full")

    monkeypatch.setattr("p2a_plugin.pipeline.recipe.write_json", full)
    with pytest.raises(OSError, match="full"):
        workspace.run(6)
    assert (workspace.experiment / "checkpoint.pth").exists()


def test_a_second_run_on_one_experiment_is_refused(workspace):
    workspace.run(1, 5)
    lock = filelock.FileLock(workspace.root / "exp/.tiny.lock")
    with lock, pytest.raises(UserError, match="another run"):
        workspace.run(6)


def test_another_tier_asks_for_stage_1(workspace):
    workspace.run(1, 3)
    needs(workspace, 3, 1, "--tier", "words")
