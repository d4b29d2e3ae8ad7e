import pytest
import torch

from p2a_plugin.core.errors import UserError


def test_two_processes_end_where_one_does_on_the_same_batches(workspace):
    workspace.run(1, 5)
    with pytest.raises(UserError, match="batch_size is 1"):
        workspace.run(6, 6, "--num_nodes", 2)
    workspace.configure(batch_size=2, average_updates=5, max_minutes=100)
    workspace.run(6, 6, "--tag", "one")
    workspace.run(6, 8, "--num_nodes", 2)
    one, two = (torch.load(workspace.root / f"exp/{tag}/2epoch.pth") for tag in ("one", "tiny"))
    torch.testing.assert_close(two, one, atol=1e-4, rtol=0)
    assert ":0/2]" in (workspace.experiment / "train.log").read_text()
