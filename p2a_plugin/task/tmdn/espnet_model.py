"""A TMDN in training: working copies of its networks, and each one's best point so far."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.models.tmdn.frames import Examples
from p2a_plugin.models.tmdn.mdn import Stack
from p2a_plugin.models.tmdn.network import TMDN
from p2a_plugin.task.espnet_model import ESPnetP2AModel


class ESPnetTMDNModel(ESPnetP2AModel):
    """`network` always holds the best weights, so every saved epoch is a whole model."""

    network: TMDN
    updates: Tensor
    # For each network.
    train_losses: Tensor
    best_losses: Tensor
    idle_checks: Tensor
    # The running average of the working weights, which minibatch training validates.
    average_hidden: Tensor
    average_output: Tensor

    def __init__(self, network: TMDN, normaliser: Normaliser) -> None:
        super().__init__(network)
        self.normaliser = normaliser
        self.hidden, self.output = (
            nn.Parameter(weight.clone()) for weight in network.stack.tensors
        )
        self.start()

    def start(self) -> None:
        """Begin from `network`'s weights, which `init_param` may have replaced."""
        hidden, output = self.network.stack.tensors
        count = len(hidden)
        state = {
            "updates": torch.tensor(0),
            "train_losses": torch.zeros(count),
            "best_losses": torch.full((count,), torch.inf),
            "idle_checks": torch.zeros(count, dtype=torch.int64),
            "average_hidden": hidden.clone(),
            "average_output": output.clone(),
        }
        for name, tensor in state.items():
            self.register_buffer(name, tensor.to(hidden.device))
        self.hidden.data.copy_(hidden)
        self.output.data.copy_(output)

    @property
    def working(self) -> Stack:
        return Stack(self.hidden.data, self.output.data, self.network.mixtures_of)

    @property
    def average(self) -> Stack:
        return Stack(self.average_hidden, self.average_output, self.network.mixtures_of)

    def active(self, patience: int | None) -> list[int]:
        """Return the networks that have improved within their last `patience` validations."""
        idle = self.idle_checks.tolist()
        return [row for row, checks in enumerate(idle) if patience is None or checks < patience]

    def losses(
        self,
        stack: Stack,
        rows: Sequence[int],
        examples: Examples,
        numbers: Tensor | None = None,
        gradient: Stack | None = None,
    ) -> Tensor:
        """See `Examples.losses`. `stack` holds the networks in `rows`."""
        channels = [self.network.channel_of[row] for row in rows]
        return examples.losses(stack, channels, numbers, gradient)

    def keep_best(self, stack: Stack, rows: list[int], valid: Examples) -> None:
        """Validate these networks of `stack`, and keep those that beat their own best."""
        losses = self.losses(stack.select(rows), rows, valid).to(self.best_losses.dtype)
        better = losses < self.best_losses[rows]
        improved = torch.tensor(rows, device=better.device)[better]
        self.best_losses[improved] = losses[better]
        for best, weights in zip(self.network.stack.tensors, stack.tensors, strict=True):
            best[improved] = weights[improved]
        self.idle_checks[rows] += 1
        self.idle_checks[improved] = 0
