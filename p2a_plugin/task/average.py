"""The running average of a network's weights, which is validated and kept in their place."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor


@torch.no_grad()
def update_average(
    average: Sequence[Tensor], weights: Sequence[Tensor], updates: int, span: int
) -> None:
    """Move `average` toward `weights`. It is short at first, to forget the random start soon."""
    share = 1.0 if span == 1 else max(9 / (9 + updates), 1 / span)
    torch._foreach_lerp_(list(average), list(weights), share)


class WeightAverage:
    """Keeps the average in the network between epochs, and the learning weights within one.

    The other of the two lies here, and goes into checkpoints with the optimizer's state.
    """

    def __init__(
        self, network: torch.nn.Module, optimizer: torch.optim.Optimizer, span: int
    ) -> None:
        state = network.state_dict().items()
        self._held = {name: tensor for name, tensor in state if tensor.is_floating_point()}
        self._other = {name: tensor.clone() for name, tensor in self._held.items()}
        self._span, self._updates = span, 0
        optimizer.register_step_post_hook(self._update)
        optimizer.register_state_dict_post_hook(self._save)
        optimizer.register_load_state_dict_pre_hook(self._load)

    @contextmanager
    def learning(self) -> Iterator[None]:
        self._swap()
        yield
        self._swap()

    def _swap(self) -> None:
        for name, held in self._held.items():
            other, self._other[name] = self._other[name], held.clone()
            held.copy_(other)

    def _update(self, *_: object) -> None:
        self._updates += 1
        update_average([*self._other.values()], [*self._held.values()], self._updates, self._span)

    def _save(self, _: object, state: dict[str, Any]) -> None:
        state["average"] = {"learning": self._other, "updates": self._updates}

    def _load(self, _: object, state: dict[str, Any]) -> None:
        self._updates = state["average"]["updates"]
        for name, tensor in self._other.items():
            tensor.copy_(state["average"]["learning"][name])
