"""A network as ESPnet's trainer wants it."""

import copy
import math
from collections.abc import Sequence

import numpy as np
import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from espnet2.train.abs_espnet_model import AbsESPnetModel
from torch import Tensor

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.models.losses import Loss, rmse
from p2a_plugin.models.network import Network


class ESPnetP2AModel(AbsESPnetModel):
    """`network` is what is validated, kept and packed."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, **batch: Tensor) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        raise TypeError("this model only predicts, or learns from frames through StackTrainer")

    def collect_feats(
        self, ema: Tensor, ema_lengths: Tensor, **others: Tensor
    ) -> dict[str, Tensor]:
        """ESPnet sums what it is given, so drop-outs become 0 and `present` counts the rest."""
        # In float32, the squares of positions far from the origin would swallow their variance.
        sums = {"ema": ema.double().nan_to_num(), "present": (~ema.isnan()).double()}
        sums |= {f"{name}_lengths": ema_lengths for name in sums}
        if "speech" in others:
            sums |= {
                "speech": others["speech"].double(),
                "speech_lengths": others["speech_lengths"],
            }
        return sums


class ESPnetSequenceModel(ESPnetP2AModel):
    """With `average_updates` above 1, `network` is a running average of a copy that learns."""

    mm: Tensor
    updates: Tensor

    def __init__(
        self, network: Network, normaliser: Normaliser, loss: Loss, average_updates: int
    ) -> None:
        super().__init__(network)
        self.loss, self.average_updates, self.learner = loss, average_updates, None
        mm = normaliser.distance_in_mm(np.ones(len(normaliser.std)))
        self.register_buffer("mm", torch.from_numpy(mm), persistent=False)
        if average_updates > 1:
            self.learner = copy.deepcopy(network)
            self.register_buffer("updates", torch.tensor(0.0))
            self._weights: tuple[list[Tensor], list[Tensor]] = (
                list(network.parameters()),
                list(self.learner.parameters()),
            )
            network.requires_grad_(False)

    def active(self) -> Network:
        """The network to run now. In training, the average first takes in the last update."""
        if not (self.training and self.learner):
            return self.network
        with torch.no_grad():
            # Short at first, so that the random start is soon forgotten.
            share = max(9 / (9 + self.updates.item()), 1 / self.average_updates)
            torch._foreach_lerp_(*self._weights, share)
            self.updates.add_(1)
        return self.learner

    def forward(  # type: ignore[override]
        self,
        inputs: Tensor,
        ema: Tensor,
        ema_lengths: Tensor,
        utt_id: Sequence[str] = (),
        **_: Tensor,
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """Padded inputs [batch, steps, ...], and normalised positions [batch, frames, channels]."""
        lengths, network = ema_lengths.tolist(), self.active()
        predicted = network(end_to_end(inputs, network.steps(lengths)), lengths)
        compared = predicted, end_to_end(ema, lengths), lengths, self.mm
        loss = self.loss(*compared).mean()
        # ESPnet would skip the update with a log line, and leave the batch out of its averages.
        if not math.isfinite(loss.item()):
            raise UserError(
                f"The loss became {loss.item()} on {first_few(utt_id)}. "
                "Lower optim_conf's lr, or set grad_clip."
            )
        figures = {"loss": loss.detach()} | (
            {} if self.training else {"rmse_mm": rmse(*compared).mean()}
        )
        return force_gatherable((loss, figures, len(lengths)), loss.device)


def end_to_end(padded: Tensor, lengths: list[int]) -> Tensor:
    if len(lengths) == 1:
        return padded[0, : lengths[0]]
    return torch.cat([row[:length] for row, length in zip(padded, lengths, strict=True)])
