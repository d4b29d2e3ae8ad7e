import kaldiio
import numpy as np
import pytest
import torch

from p2a_plugin.core.errors import UserError
from p2a_plugin.task.tmdn.espnet_model import ESPnetTMDNModel
from p2a_plugin.task.tmdn.scg import SCG
from tests.writers import CHANNELS, utterance, write_csv

SHORT = {"subset_schedule": [[3, 2], [2, 3], [1, 100]]}
BOTH = pytest.mark.parametrize("config", ["train_tmdn", "train_tmdn_paper"])


def state(workspace, tag="tiny"):
    return torch.load(workspace.root / "exp" / tag / "latest.pth")


@BOTH
def test_a_network_trained_alone_ends_as_it_does_in_the_stack(workspace, config):
    workspace.use_tmdn(config, **SHORT, patience=3, train_dtype="float64", max_epoch=4)
    workspace.run(1, 6)
    for seed in range(16):
        _, times, positions = utterance(seed, 250)
        write_csv(workspace.corpus / f"u{seed:02d}.csv", times, positions[:, :1], CHANNELS[:1])
    workspace.run(1, 6, "--tag", "alone", "--train_args=--model_conf mixtures=[2]")
    stacked, alone = state(workspace), state(workspace, "alone")
    assert (len(stacked["network.hidden"]), len(alone["network.hidden"])) == (12, 1)
    for name in "network.hidden", "network.output", "best_losses", "idle_checks":
        ours, theirs = alone[name][0], stacked[name][len(CHANNELS)]
        theirs = theirs[:14] if name == "network.output" else theirs
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


@BOTH
def test_a_budget_stops_training_and_a_larger_one_ends_as_an_unbroken_run(
    workspace, config, capsys
):
    workspace.use_tmdn(config, **SHORT, max_minutes=1e-6).run(1, 8)
    assert len(workspace.json("history.json")) == 1
    assert "reached max_minutes, unfinished" in capsys.readouterr().out
    workspace.configure(max_minutes=60)
    workspace.run(6, 8)
    assert "max_minutes" not in capsys.readouterr().out
    assert not (workspace.root / "exp/tiny.old1").exists()
    workspace.run(6, 6, "--tag", "whole")
    torch.testing.assert_close(state(workspace), state(workspace, "whole"), atol=0, rtol=0)


def test_the_papers_schedule_and_each_networks_own_stop(workspace, monkeypatch):
    restarts, updates, restart, update = [], [], SCG.restart, SCG.update
    losses = ESPnetTMDNModel.losses
    subsets, kept = {}, {}

    def scripted(self, stack, rows, examples, numbers=None, gradient=None):
        if gradient is not None:
            subsets[len(restarts)] = numbers.tolist()
            return losses(self, stack, rows, examples, numbers, gradient)
        # Network 0 is best at update 7, and network 1 at update 425.
        kept[len(updates)] = self.hidden.detach().clone()
        return torch.tensor([abs(len(updates) - (425 if row == 1 else 7)) for row in rows])

    monkeypatch.setattr(ESPnetTMDNModel, "losses", scripted)
    monkeypatch.setattr(SCG, "restart", lambda *a: (restarts.append(len(updates)), restart(*a)))
    monkeypatch.setattr(SCG, "update", lambda *a: (updates.append(a[2]), update(*a)))
    model = {"units": 2, "mixtures": [1], "context": [0]}
    workspace.use_tmdn("train_tmdn_paper", model_conf=model, max_epoch=300).run(1, 6)

    spans = [5] * 20 + [10] * 10 + [20] * 5 + [50] * 2
    assert restarts == np.cumsum([0, *spans]).tolist()
    everything = subsets[38]
    for first, end in (1, 21), (21, 31), (31, 36), (36, 38):
        assert sorted(frame for n in range(first, end) for frame in subsets[n]) == everything
    assert updates == [[0, 1, 2, 3]] * 500 + [[1]] * 25
    best = torch.load(workspace.experiment / "valid.loss.best.pth")["network.hidden"]
    assert torch.equal(best[0], kept[7][0]) and torch.equal(best[1], kept[425][1])

    history = workspace.json("history.json")
    assert 0 < history[0]["least_seconds_left"] < history[0]["most_seconds_left"]
    assert history[-1]["most_seconds_left"] == history[-1]["active_networks"] == 0


@BOTH
def test_drop_outs_and_a_coil_that_never_moves_are_left_out(workspace, config):
    for seed in range(16):
        _, times, positions = utterance(seed, 200)
        positions[:, 2:], positions[60:90, 0] = 5, np.nan
        write_csv(workspace.corpus / f"u{seed:02d}.csv", times, positions)
    workspace.use_tmdn(config, **SHORT, max_epoch=8, batch_frames=32).run(1, 8)
    scores = workspace.json("test/scores.json")
    assert list(scores["channels"]) == ["tongue_tip_x", "tongue_tip_y"]
    assert scores["rmse_mm"] < 0.6 * scores["baselines"]["training_mean"]["rmse_mm"]


def test_choices_are_the_validation_sets_best(finished_tmdn):
    valid, test = (finished_tmdn.json(f"{name}/scores.json") for name in ("valid", "test"))
    assert valid["choices"] == test["choices"]
    for channel, count in valid["choices"]["mixtures"].items():
        errors = {
            n: valid["variants"][f"mix{n}"]["channels"][channel]["rmse_mm"] for n in (1, 2, 4)
        }
        assert count == min(errors, key=errors.get)
        chosen = test["variants"][f"mix{count}"]["channels"][channel]
        assert test["channels"][channel]["rmse_mm"] == chosen["rmse_mm"]
    best = min(finished_tmdn.json("history.json"), key=lambda record: record["valid_loss"])
    assert best["valid_rmse_mm"] == pytest.approx(valid["rmse_mm"], rel=1e-4)
    assert test["rmse_mm"] < 0.25 * test["baselines"]["training_mean"]["rmse_mm"]


def test_speech_statistics_are_the_training_sets(finished_tmdn):
    dumped = kaldiio.load_scp(str(finished_tmdn.root / "dump/train/lsf/feats.scp"))
    frames, config = (
        np.concatenate(list(dumped.values())).astype(float),
        finished_tmdn.saved_config(),
    )
    np.testing.assert_allclose(config["speech_mean"], frames.mean(0), rtol=1e-9)
    np.testing.assert_allclose(config["speech_std"], frames.std(0), rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"inputs": ["phones"]}, "a TMDN takes features"),
        ({"model": "brnn", "model_conf": {}, "optim": "scg"}, "scg trains only a TMDN"),
        ({"model_conf": {"mixtures": 2}}, "mixtures must be a list"),
        ({"batch_size": 16}, "batch_size does not apply"),
        ({"scheduler": "reducelronplateau"}, "only a scheduler that counts epochs"),
        ({"subset_schedule": [20, 5]}, "subset_schedule should be a valid list"),
        ({"max_minutes": 0}, "max_minutes should be greater than 0"),
    ],
)
def test_a_setting_that_cannot_work_is_named(workspace, settings, cause):
    with pytest.raises(UserError, match=f"tiny.yaml: .*{cause}"):
        workspace.use_tmdn(**settings).run(1, 6)


def test_a_rate_that_is_far_too_high_stops_with_its_cause(workspace):
    with pytest.raises(UserError, match="not finite in epoch 1. Lower optim_conf's lr"):
        workspace.use_tmdn(optim_conf={"lr": 1000.0}).run(1, 6)
