"""Starting a network from a packed model, which may have had other coils and phones."""

from collections import Counter, defaultdict
from itertools import zip_longest

import torch
from torch import Tensor

from p2a_plugin.core.errors import UserError
from p2a_plugin.models.network import NamedAxes, Network
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.trained import TrainedModel


def transfer(old: TrainedModel, spec: ModelSpec, network: Network) -> None:
    """Copy all that `network` shares with `old`. Phones match by IPA, and channels by name.

    Both sides are normalised by their own speaker's statistics, which maps one mouth to the other.
    """
    ours, theirs, source = _outline(spec), _outline(old.spec), old.spec.source
    if key := next((key for key in ours if ours[key] != theirs[key]), None):
        raise UserError(f"{source} has {key} {theirs[key]}, but the config has {ours[key]}.")
    weights, learnt = network.state_dict(), old.network.state_dict()
    named = old.network.named_axes() | network.named_axes()
    if _fixed_sizes(weights, named) != _fixed_sizes(learnt, named):
        sizes = old.spec.network.model_conf | old.spec.network.encoder_conf
        raise UserError(f"{source} has the settings {sizes}. Use the same sizes.")
    for part in {"columns", "channels"} - {kind for axes in named.values() for kind in axes}:
        if getattr(spec, part) != getattr(old.spec, part):
            raise UserError(f"{source} has other {part}, which its class's named_axes leaves out.")
    for key in weights.keys() & learnt.keys():
        values, is_matched = learnt[key], torch.tensor(True)
        for axis, kind in enumerate(named.get(key, ())):
            if kind:
                places = _places(getattr(spec, kind), getattr(old.spec, kind))
                values = values.index_select(axis, places.clamp(min=0))
                is_matched = is_matched & (places >= 0).view(-1, *[1] * (values.ndim - axis - 1))
        weights[key].copy_(values.where(is_matched, weights[key]))


def _places(names: list[str], old_names: list[str]) -> Tensor:
    """Return where each name was, or -1. Labels that share an IPA symbol match in their order."""
    old_places, seen = defaultdict(list), Counter[str]()
    for place, name in enumerate(old_names):
        old_places[name].append(place)
    places = []
    for name in names:
        options = old_places[name] or [-1]
        places.append(options[min(seen[name], len(options) - 1)])
        seen[name] += 1
    return torch.tensor(places)


def _fixed_sizes(state: dict[str, Tensor], named: NamedAxes) -> dict[str, object]:
    """Return each weight's sizes along the axes that are not matched by name, if it has any."""
    sizes = {
        key: [size for size, kind in zip_longest(tensor.shape, named.get(key, ())) if not kind]
        for key, tensor in state.items()
    }
    return {key: fixed for key, fixed in sizes.items() if fixed}


def _outline(spec: ModelSpec) -> dict[str, object]:
    """Return what must agree between the two, and does not show in the sizes of their weights."""
    return {
        "the model": (spec.network.model, spec.network.encoder),
        "the features": [kind.folder_name.partition("_channel")[0] for kind in spec.feature_inputs],
        "phone_inputs": sorted(spec.as_config().get("phone_inputs", [])),
        "stride": spec.stride,
        "merge": spec.network.model_conf.get("merge", "concat"),
    }
