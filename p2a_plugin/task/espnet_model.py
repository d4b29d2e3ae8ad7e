"""Networks as ESPnet's trainer and its statistics pass want them."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from espnet2.train.abs_espnet_model import AbsESPnetModel
from torch import Tensor

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.models.losses import Loss, rmse
from p2a_plugin.models.network import Network


class ESPnetP2AModel(AbsESPnetModel):
    """Wraps the `network` that is validated, kept and packed."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network: Any = network

    def forward(self, **batch: Tensor) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        raise TypeError("this model does not learn from batches of utterances")

    def collect_feats(self, **batch: Tensor) -> dict[str, Tensor]:
        """Return what ESPnet sums: drop-outs become 0, and `present` counts the other frames."""
        sums = batch | {"present": ~batch["ema"].isnan(), "present_lengths": batch["ema_lengths"]}
        # In float32, the squares of values far from 0 would swallow their variance.
        return {
            name: values if name.endswith("_lengths") else values.double().nan_to_num_()
            for name, values in sums.items()
        }


class ESPnetSequenceModel(ESPnetP2AModel):
    mm: Tensor

    def __init__(self, network: Network, normaliser: Normaliser, loss: Loss) -> None:
        super().__init__(network)
        self.loss = loss
        self.register_buffer("mm", torch.from_numpy(normaliser.scale).float(), persistent=False)

    def forward(  # type: ignore[override]
        self,
        inputs: Tensor,
        ema: Tensor,
        ema_lengths: Tensor,
        utt_id: Sequence[str] = (),
        **_: Tensor,
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """Take padded inputs [batch, steps, features] and targets [batch, frames, channels]."""
        lengths = ema_lengths.tolist()
        predicted = self.network(end_to_end(inputs, self.network.steps(lengths)), lengths)
        compared = predicted, end_to_end(ema, lengths), lengths, self.mm
        loss = self.loss(*compared).mean()
        # ESPnet would skip the update with a log line, and leave the batch out of its averages.
        if not math.isfinite(loss.item()):
            raise UserError(
                f"The loss became {loss.item()} on {first_few(utt_id)}. "
                "Lower optim_conf's lr, or set grad_clip."
            )
        figures = {"loss": loss.detach()}
        if not self.training:
            figures["rmse_mm"] = rmse(*compared).mean()
        return force_gatherable((loss, figures, len(lengths)), loss.device)

    def load_state_dict(self, state_dict: Any, *options: Any, **keywords: Any) -> Any:
        """Skip the training state that release 0.1.0 saved beside the weights, for `init_param`."""
        skipped = "learner", "updates"
        kept = {key: state_dict[key] for key in state_dict if key.split(".")[0] not in skipped}
        return super().load_state_dict(kept, *options, **keywords)


def end_to_end(padded: Tensor, lengths: list[int]) -> Tensor:
    if len(lengths) == 1:
        return padded[0, : lengths[0]]
    return torch.cat([row[:length] for row, length in zip(padded, lengths, strict=True)])
