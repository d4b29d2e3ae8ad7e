"""One of ESPnet's encoders, as `encoder` and `encoder_conf` describe it, then a linear layer."""

import pkgutil
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from p2a_plugin.core.errors import UserError
from p2a_plugin.models.network import NamedAxes
from p2a_plugin.models.sequence import SequenceNetwork
from p2a_plugin.models.spec import ModelSpec

# These can keep every frame. The others subsample, or load a model that a config names.
_ENCODERS = {
    "transformer": "transformer_encoder:TransformerEncoder",
    "conformer": "conformer_encoder:ConformerEncoder",
    "branchformer": "branchformer_encoder:BranchformerEncoder",
    "e_branchformer": "e_branchformer_encoder:EBranchformerEncoder",
    "multiconv_conformer": "multiconvformer_encoder:MultiConvConformerEncoder",
    "rnn": "rnn_encoder:RNNEncoder",
}
_PROBE_STEPS = 32
# These keep a stranger's config from asking for all memory.
_MOST_LAYERS, _LARGEST_SIZE = 64, 16_384


class ESPnetEncoder(SequenceNetwork):
    def __init__(
        self, num_channels: int, num_features: int, encoder: str, encoder_conf: dict[str, Any]
    ) -> None:
        super().__init__()
        kind = pkgutil.resolve_name(f"espnet2.asr.encoder.{_ENCODERS[encoder]}")
        unstrided = {"subsample": None} if encoder == "rnn" else {"input_layer": "linear"}
        self.encoder = kind(input_size=num_features, **unstrided | encoder_conf)
        self.output = nn.Linear(self.encoder.output_size(), num_channels)
        self._first = next(name for name, _ in self.named_parameters())
        with torch.no_grad():
            probe = self.eval().at_steps(torch.zeros(_PROBE_STEPS, num_features), [_PROBE_STEPS])
        if len(probe) != _PROBE_STEPS:
            raise ValueError("the encoder must keep every step. Subsample by model_conf's stride")
        self.train()

    @classmethod
    def build(cls, spec: ModelSpec, **more: Any) -> Self:
        name, settings = spec.network.encoder, spec.network.encoder_conf
        if name not in _ENCODERS:
            raise UserError(f"{spec.source}: encoder must be {', '.join(_ENCODERS)}, not {name!r}.")
        try:
            for key, value in settings.items():
                most = _MOST_LAYERS if key in ("num_blocks", "num_layers") else _LARGEST_SIZE
                if isinstance(value, int) and value > most:
                    raise ValueError(f"{key} must be at most {most}")
            return super().build(spec, encoder=name, encoder_conf=settings)
        except Exception as error:  # ESPnet's encoders refuse settings with errors of every class
            raise UserError(f"{spec.source}: in encoder_conf, {error or repr(error)}.") from None

    def at_steps(self, inputs: Tensor, steps: Sequence[int]) -> Tensor:
        """Pad only in training, since ESPnet masks padding in attention but not in convolutions."""
        utterances, states = inputs.split(list(steps)), dict[int, Tensor]()
        # The RNN encoder wants the longest first.
        order = sorted(range(len(steps)), key=steps.__getitem__, reverse=True)
        for batch in [order] if self.training else zip(order):
            padded = nn.utils.rnn.pad_sequence([utterances[row] for row in batch], batch_first=True)
            encoded, lengths, _ = self.encoder(padded, torch.tensor([steps[row] for row in batch]))
            for row, encoding, length in zip(batch, encoded, lengths, strict=True):
                states[row] = encoding[:length]
        return self.output(torch.cat([states[row] for row in range(len(steps))]))

    def named_axes(self) -> NamedAxes:
        # A bidirectional RNN takes the inputs through a second matrix too.
        firsts = {self._first, f"{self._first}_reverse"} & self.state_dict().keys()
        return super().named_axes() | dict.fromkeys(firsts, (None, "columns"))
