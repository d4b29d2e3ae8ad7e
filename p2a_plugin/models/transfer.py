"""A new speaker's network, started from a packed model with other coils and phones."""

from collections.abc import Sequence

import torch
from torch import Tensor

from p2a_plugin.core.errors import UserError
from p2a_plugin.models import BRNN, Network
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.trained import TrainedModel


def transfer(old: TrainedModel, spec: ModelSpec, network: Network, source: object) -> None:
    """Copy all that `network` shares with `old`. Phones match by IPA, and channels by name.

    Both sides are normalised by their own speaker's statistics, which maps one mouth to the other.
    """
    if not (isinstance(network, BRNN) and isinstance(old.network, BRNN)):
        raise UserError(f"{source}: only a BRNN can be fine-tuned.")
    ours, theirs = (_shape(each) for each in (spec, old.spec))
    if differing := [key for key in ours if ours[key] != theirs[key]]:
        key = differing[0]
        raise UserError(f"{source} has {key} {theirs[key]}, but the config has {ours[key]}.")
    weights, learnt = network.state_dict(), old.network.state_dict()
    first = "front.weight" if network.front else "layers.0.projection.weight"
    by_name = {"output.weight": (spec.channels, old.spec.channels)}
    by_name |= {
        "output.bias": by_name["output.weight"],
        first: (spec.input_names, old.spec.input_names),
    }
    if weights.keys() != learnt.keys() or any(
        weights[key].shape != learnt[key].shape for key in weights.keys() - by_name.keys()
    ):
        raise UserError(f"{source} has the model_conf {old.spec.model_conf}. Use the same sizes.")
    with torch.no_grad():
        for key, tensor in weights.items():
            if key not in by_name:
                tensor.copy_(learnt[key])
            elif key == first and not spec.takes_tokens:
                _copy_rows(tensor.T, learnt[key].T, *by_name[key])
            else:
                _copy_rows(tensor, learnt[key], *by_name[key])


def _shape(spec: ModelSpec) -> dict[str, object]:
    """What must agree, and does not show in the sizes of the weights."""
    frontend = spec.frontend and spec.frontend.portable()
    return {
        "the front end": frontend and (frontend.name, frontend.encoder),
        "phone_inputs": spec.phone_inputs,
        "stride": spec.stride,
        "merge": spec.model_conf.get("merge", "concat"),
    }


def _copy_rows(new: Tensor, old: Tensor, names: Sequence[str], old_names: Sequence[str]) -> None:
    for row, name in enumerate(names):
        if name in old_names:
            new[row] = old[old_names.index(name)]
