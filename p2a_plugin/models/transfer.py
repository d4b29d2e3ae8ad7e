"""Starting a network from a packed model, which may have had other coils and phones."""

import torch
from torch import Tensor

from p2a_plugin.core.errors import UserError
from p2a_plugin.models.network import Network
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.trained import TrainedModel


def transfer(old: TrainedModel, spec: ModelSpec, network: Network) -> None:
    """Copy all that `network` shares with `old`. Phones match by IPA, and channels by name.

    Both sides are normalised by their own speaker's statistics, which maps one mouth to the other.
    """
    ours, theirs, source = _outline(spec), _outline(old.spec), old.spec.source
    if key := next((key for key in ours if ours[key] != theirs[key]), None):
        raise UserError(f"{source} has {key} {theirs[key]}, but the config has {ours[key]}.")
    weights, learnt, named = network.state_dict(), old.network.state_dict(), network.named_axes()
    same_sizes = _fixed_sizes(weights, named) == _fixed_sizes(learnt, named)
    if not same_sizes or named != old.network.named_axes():
        sizes = old.spec.network.model_conf | old.spec.network.encoder_conf
        raise UserError(f"{source} has the settings {sizes}. Use the same sizes.")
    for kind in {"columns", "channels"} - {kind for _, kind in named.values()}:
        if getattr(spec, kind) != getattr(old.spec, kind):
            raise UserError(f"{source} has other {kind}, which its class's named_axes leaves out.")
    with torch.no_grad():
        for key, tensor in weights.items():
            if key not in named:
                tensor.copy_(learnt[key])
                continue
            axis, kind = named[key]
            old_names = getattr(old.spec, kind)
            for place, name in enumerate(getattr(spec, kind)):
                if name in old_names:
                    old_place = old_names.index(name)
                    tensor.select(axis, place).copy_(learnt[key].select(axis, old_place))


def _fixed_sizes(state: dict[str, Tensor], named: dict[str, tuple[int, str]]) -> dict[str, object]:
    """Return each weight's shape, without the axis that is matched by name."""
    return {
        key: [size for axis, size in enumerate(tensor.shape) if axis != named.get(key, [-1])[0]]
        for key, tensor in state.items()
    }


def _outline(spec: ModelSpec) -> dict[str, object]:
    """Return what must agree between the two, and does not show in the sizes of their weights."""
    return {
        "the model": (spec.network.model, spec.network.encoder),
        "the features": [kind.folder_name.partition("_channel")[0] for kind in spec.feature_inputs],
        "phone_inputs": sorted(spec.as_config().get("phone_inputs", [])),
        "stride": spec.stride,
        "merge": spec.network.model_conf.get("merge", "concat"),
    }
