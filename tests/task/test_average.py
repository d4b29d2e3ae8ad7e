import pickle

import pytest
import torch

from p2a_plugin.core.errors import UserError
from p2a_plugin.task.average import WeightAverage
from p2a_plugin.task.sequence_trainer import SequenceTrainer


def best(workspace, tag):
    return torch.load(workspace.root / "exp" / tag / "valid.loss.best.pth")


def test_weights_and_buffers_are_averaged_as_in_a_plain_loop():
    network = torch.nn.BatchNorm1d(1)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    average, expected = WeightAverage(network, optimizer, 4), torch.zeros(2)
    for epoch in range(3):
        with average.learning():
            for update in range(20 * epoch + 1, 20 * epoch + 21):
                optimizer.zero_grad()
                network(torch.tensor([[0.0], [2.0 * update]])).sum().backward()
                optimizer.step()
                assert network.bias.item() == pytest.approx(-0.2 * update, rel=1e-4)
                learnt = torch.cat([network.bias.detach(), network.running_mean])
                expected += (learnt - expected) * max(9 / (9 + update), 1 / 4)
        torch.testing.assert_close(torch.cat([network.bias, network.running_mean]), expected)


def test_init_param_and_freeze_param_hold_with_an_average(workspace):
    workspace.use("train.yaml").run(1, 6, "--tag", "first")
    start = workspace.root / "exp/first/valid.loss.best.pth"
    workspace.configure(init_param=[str(start)], freeze_param=["network.layers"], seed=9)
    workspace.run(6)
    first, second = best(workspace, "first"), best(workspace, "tiny")
    changed = {name for name in first if not torch.equal(first[name], second[name])}
    assert changed == {"network.output.weight", "network.output.bias"}
    count = sum(tensor.numel() for tensor in first.values())
    log = (workspace.experiment / "train.log").read_text("utf-8")
    assert f"Total Number of model parameters: {count / 1000:.2f} K" in log

    torch.save({name: tensor + 0.01 for name, tensor in first.items()}, start)
    with pytest.raises(UserError, match="started from an earlier .*best.pth"):
        workspace.run(7)
    workspace.configure(freeze_param=["layers"])
    with pytest.raises(UserError, match="freeze_param layers begins none of network.layers.0"):
        workspace.run(6)


def test_nothing_is_patched_while_training(workspace, monkeypatch):
    validate, save, copies = SequenceTrainer.validate, torch.save, []

    def pickling(**arguments):
        copies.append((pickle.loads(pickle.dumps(torch.ones(2))).tolist(), torch.save is save))
        validate(**arguments)

    monkeypatch.setattr(SequenceTrainer, "validate", pickling)
    workspace.run(1, 6)
    assert copies == [([1, 1], True)] * 2
