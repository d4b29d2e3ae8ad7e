"""A network as ESPnet's trainer wants it."""

from collections.abc import Sequence

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from espnet2.train.abs_espnet_model import AbsESPnetModel
from torch import Tensor

from p2a_plugin.errors import UserError, first_few
from p2a_plugin.models.network import Network, SequenceNetwork


class ESPnetP2AModel(AbsESPnetModel):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, ema: Tensor, ema_lengths: Tensor, utt_id: Sequence[str] = (), **inputs: Tensor
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """Padded, normalised positions [batch, frames, channels], and `phones` or `speech`."""
        if not isinstance(self.network, SequenceNetwork):
            raise TypeError("these networks learn from frames, through StackTrainer")
        lengths = ema_lengths.tolist()
        padded = inputs["speech" if "speech" in inputs else "phones"]
        loss = self.network.loss(end_to_end(padded, lengths), end_to_end(ema, lengths), lengths)
        # ESPnet would skip the update with a log line, and leave the batch out of its averages.
        if not loss.isfinite():
            raise UserError(
                f"The loss became {loss.item()} on {first_few(utt_id)}. "
                "Lower optim_conf's lr, or set grad_clip."
            )
        return force_gatherable((loss, {"loss": loss.detach()}, len(lengths)), loss.device)

    def collect_feats(
        self, ema: Tensor, ema_lengths: Tensor, speech: Tensor | None = None, **_: Tensor
    ) -> dict[str, Tensor]:
        """ESPnet sums what it is given, so drop-outs become 0 and `present` counts the rest."""
        # In float32, the squares of positions far from the origin would swallow their variance.
        sums = {"ema": ema.double().nan_to_num(), "present": (~ema.isnan()).double()}
        sums |= {} if speech is None else {"speech": speech.double()}
        return sums | {f"{name}_lengths": ema_lengths for name in sums}


def end_to_end(padded: Tensor, lengths: list[int]) -> Tensor:
    return torch.cat([row[:length] for row, length in zip(padded, lengths, strict=True)])
