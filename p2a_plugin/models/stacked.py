"""Many sequence networks of one shape as one, in which each takes an utterance of its own.

One utterance an update leaves a GPU nearly idle. The networks share no weights, so each learns as
it would alone.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from p2a_plugin.models.brnn.network import OneHotLinear
from p2a_plugin.models.sequence import SequenceNetwork


class _Linears(nn.Module):
    def __init__(self, own: nn.Module) -> None:
        super().__init__()
        self.weight, self.bias, self.one_hot = own.weight, own.bias, isinstance(own, OneHotLinear)

    def forward(self, inputs: Tensor) -> Tensor:
        assert isinstance(self.weight, Tensor) and isinstance(self.bias, Tensor)
        if self.one_hot:
            # As `OneHotLinear`, but as a product: a look-up's gradient is slow on a GPU.
            known = self.weight.shape[1]
            table = torch.cat([self.weight.new_full((1, known), 1 / known), _eye(self.weight)])
            inputs = table.index_select(0, inputs)
        matrices = self.weight if self.one_hot else self.weight.mT
        shares = inputs.unflatten(0, (len(matrices), -1))
        return torch.baddbmm(self.bias[:, None], shares, matrices).flatten(0, 1)


def _eye(weight: Tensor) -> Tensor:
    return torch.eye(weight.shape[1], dtype=weight.dtype, device=weight.device)


def stack[N: SequenceNetwork](networks: Sequence[N]) -> N:
    """Each parameter keeps its name, and holds the networks' own one after the other."""
    whole = copy.deepcopy(networks[0])
    for name, parameter in whole.named_parameters():
        own = [each.get_parameter(name).detach() for each in networks]
        parameter.data = torch.cat(own) if ".recurrent." in name else torch.stack(own)
    for name, module in list(whole.named_modules()):
        if isinstance(module, nn.Linear | OneHotLinear):
            whole.set_submodule(name, _Linears(module))
    return whole


def share(stacked: Tensor, count: int) -> Tensor:
    """A view [networks, values] of a stacked parameter."""
    return stacked.detach().view(count, -1)


def unstack(whole: nn.Module, number: int, count: int, network: nn.Module) -> None:
    """Copy one of `count` networks' weights into `network`."""
    for name, parameter in network.named_parameters():
        parameter.detach().view(-1).copy_(share(whole.get_parameter(name), count)[number])


@dataclass(frozen=True)
class Table:
    """A set of utterances on one device, from which each network draws its own."""

    inputs: Tensor  # [steps] or [steps, features]
    targets: Tensor  # [steps + 1, stride, channels]. NaN after an utterance's end, and at last.
    steps: list[int]
    spans: Tensor  # [utterances, 2]: the first step, and how many

    @classmethod
    def of(
        cls, examples: Sequence[tuple[Tensor, Tensor]], stride: int, device: str | torch.device
    ) -> "Table":
        """From each utterance's inputs and its target [frames, channels]."""
        steps = [len(inputs) for inputs, _ in examples]
        targets = [
            nn.functional.pad(target, (0, 0, 0, -len(target) % stride), value=torch.nan)
            for _, target in examples
        ]
        targets.append(torch.full_like(targets[0][:stride], torch.nan))
        counts = torch.tensor(steps)
        return cls(
            torch.cat([inputs for inputs, _ in examples]).to(device),
            torch.cat(targets).unflatten(0, (-1, stride)).to(device),
            steps,
            torch.stack([counts.cumsum(0) - counts, counts], 1).to(device),
        )

    def run(self, whole: nn.Module, numbers: Sequence[int]) -> tuple[Tensor, Tensor, list[int]]:
        """The nth network on utterance `numbers[n]`: positions, targets and equal lengths.

        Each utterance is padded by a second one of its own, whose targets are NaN.
        """
        device, stride = self.spans.device, self.targets.shape[1]
        steps = [self.steps[number] for number in numbers]
        longest = max(steps)
        first, count = self.spans[torch.tensor(numbers).to(device, non_blocking=True)].T[..., None]
        elapsed = torch.arange(longest, device=device)
        rows = (first + elapsed).where(elapsed < count, -1).flatten()
        lengths = [stride * part for own in steps for part in (own, longest - own)]
        targets = self.targets[rows].flatten(0, 1)
        return whole(self.inputs[rows], lengths), targets, [stride * longest] * len(steps)
