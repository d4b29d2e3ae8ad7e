import kaldiio
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_yaml
from p2a_plugin.models.brnn.network import BRNN
from p2a_plugin.task.trainer import P2ATrainer
from tests.writers import utterance, write_csv


def weights(workspace, tag, name="latest.pth"):
    state = torch.load(workspace.root / "exp" / tag / name)
    return torch.cat([tensor.flatten() for tensor in state.values()])


def test_the_papers_schedule_to_the_epoch(workspace, monkeypatch):
    # Epoch 6 is better by a hair and is the last to be: an equal loss is not a better one.
    losses = iter([3, 2, 2.5, 2.5, 2.5, 1.99999, 1.99999] + [2.5] * 20)

    def scripted(reporter, **_):
        reporter.register({"loss": next(losses)})
        reporter.next()

    monkeypatch.setattr(P2ATrainer, "validate", scripted)
    workspace.configure(max_epoch=100)
    workspace.run(1, 6)
    rates = [record["rate"] for record in workspace.json("history.json")]
    assert rates == pytest.approx([0.01] * (6 + 5) + [0.005] * 5 + [0.0025])
    assert (workspace.experiment / "valid.loss.best.pth").resolve().name == "6epoch.pth"
    # Resumed after its early stop, as after a kill just then, it trains no further.
    workspace.configure(max_epoch=101)
    workspace.run(6)
    assert len(workspace.json("history.json")) == len(rates)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_a_seed_gives_the_same_weights_twice_and_another_does_not(workspace, cell):
    workspace.configure(model_conf={"cell": cell, "units": 32}, batch_size=3)
    workspace.run(1, 5)
    for tag, seed in ("a", 1), ("b", 1), ("c", 2):
        workspace.run(6, 6, "--tag", tag, f"--train_args=--seed {seed}")
    assert torch.equal(weights(workspace, "a"), weights(workspace, "b"))
    assert not torch.equal(weights(workspace, "a"), weights(workspace, "c"))


def test_the_number_of_cores_changes_no_weight(workspace):
    workspace.use("train.yaml", model_conf={"units": 100, "front_units": 300}, batch_size=4)
    workspace.run(1, 5)
    for cores in 1, 2:
        workspace.run(6, 6, "--tag", cores, "--nj", cores)
    assert torch.equal(weights(workspace, "1"), weights(workspace, "2"))


@pytest.mark.parametrize("fatal_save", [3, 4], ids=["checkpoint", "epoch's weights"])
def test_a_run_killed_while_saving_ends_as_if_it_never_was(workspace, monkeypatch, fatal_save):
    workspace.configure(optim_conf={"lr": 0.001})  # so that the second epoch is the best
    workspace.run(1, 6, "--tag", "whole")
    save, calls = torch.save, iter(range(1, 99))

    def dying_save(state, path):
        if next(calls) == fatal_save:
            path.write_bytes(b"half a file")
            raise KeyboardInterrupt
        save(state, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "save", dying_save)
        workspace.run(6)
    workspace.run(6)
    best = "valid.loss.best.pth"
    assert (workspace.experiment / best).resolve().name == "2epoch.pth"
    assert torch.equal(weights(workspace, "tiny", best), weights(workspace, "whole", best))


def test_statistics_are_the_training_speechs_without_its_drop_outs(workspace):
    _, times, positions = utterance(0, 250)
    positions[80:120, 0] = np.nan
    write_csv(workspace.corpus / "u00.csv", times, positions)
    workspace.run(1, 6)
    dumped = kaldiio.load_scp(str(workspace.root / "dump/train/ema.scp"))
    frames = np.concatenate(list(dumped.values())).astype(float)
    config = read_yaml(workspace.experiment / "config.yaml")
    assert np.isnan(frames).any()
    np.testing.assert_allclose(config["ema_mean"], np.nanmean(frames, 0), rtol=1e-9)
    np.testing.assert_allclose(config["ema_std"], np.nanstd(frames, 0), rtol=1e-9)


def test_a_loss_that_is_not_finite_stops_training(workspace, monkeypatch):
    monkeypatch.setattr(
        BRNN, "forward", lambda _, inputs, __: torch.full((len(inputs), 4), torch.nan)
    )
    with pytest.raises(UserError, match=r"The loss became nan on u\d\d"):
        workspace.run(1, 6)


def test_tensorboard_has_the_curves(finished):
    events = EventAccumulator(str(finished.experiment / "tensorboard/valid")).Reload()
    expected = [record["valid_loss"] for record in finished.json("history.json")]
    assert [event.value for event in events.Scalars("loss")] == pytest.approx(expected)
