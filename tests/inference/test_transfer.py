import pytest
import torch

from p2a_plugin.core.errors import UserError
from p2a_plugin.models.trained import TrainedModel


def test_fine_tuning_starts_from_the_phones_and_coils_that_match(finished, workspace):
    for path in workspace.corpus.glob("*.csv"):
        path.write_text(path.read_text().replace("lip_", "jaw_"))
    for path in workspace.corpus.glob("*.TextGrid"):
        path.write_text(path.read_text("utf-8").replace('"a"', '"z"'), "utf-8")
    workspace.configure(pretrained=str(finished.packed), optim_conf={"lr": 1e-12}, max_epoch=1)
    workspace.run(1, 9)
    old, new = (TrainedModel.from_packed(each.packed) for each in (finished, workspace))
    assert (old.spec.inputs[0].token_list[3], new.spec.inputs[0].token_list[2]) == ("i", "i")
    theirs, ours = old.network.state_dict(), new.network.state_dict()
    first = "layers.0.projection.weight"
    torch.testing.assert_close(ours[first][1], theirs[first][2])
    torch.testing.assert_close(ours["layers.1.recurrent.0"], theirs["layers.1.recurrent.0"])
    same = torch.isclose(ours["output.weight"], theirs["output.weight"]).all(1)
    assert same.tolist() == [True, True, False, False]

    workspace.configure(model_conf={"units": 13})
    with pytest.raises(UserError, match="Use the same sizes"):
        workspace.run(6)
