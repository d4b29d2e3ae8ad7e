"""Trained models on disk: an experiment's config and weights, or the zip that packs both."""

import io
import pickle
from dataclasses import dataclass
from pathlib import Path

import torch

from p2a_plugin.errors import UserError
from p2a_plugin.formats.files import read_yaml
from p2a_plugin.formats.packed import read_packed, write_packed
from p2a_plugin.inference.spec import ModelSpec
from p2a_plugin.models import Network

# Saved weights carry the name that ESPnet's wrapper gives the network. The rest is the trainer's.
_PREFIX = "network."


@dataclass(frozen=True)
class TrainedModel:
    spec: ModelSpec
    network: Network

    @classmethod
    def from_files(cls, config: Path, weights: Path) -> "TrainedModel":
        spec = ModelSpec.from_config(read_yaml(config), config)
        return cls._restore(spec, weights.read_bytes(), weights)

    @classmethod
    def from_zip(cls, path: Path) -> "TrainedModel":
        config, weights = read_packed(path)
        return cls._restore(ModelSpec.from_config(config, path), weights, path)

    @classmethod
    def _restore(cls, spec: ModelSpec, weights: bytes, source: Path) -> "TrainedModel":
        try:
            state = dict(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
        except (pickle.UnpicklingError, RuntimeError, EOFError, TypeError, ValueError):
            raise UserError(f"{source}: the weights are damaged, or more than tensors.") from None
        network = spec.build_network(source)
        own = {key.removeprefix(_PREFIX): state[key] for key in state if key.startswith(_PREFIX)}
        try:
            network.load_state_dict(own)
        except RuntimeError as error:
            raise UserError(f"{source}: the weights do not fit the config. {error}") from None
        return cls(spec, network.eval())

    def pack(self, path: Path) -> None:
        weights = io.BytesIO()
        torch.save(self.network.state_dict(prefix=_PREFIX), weights)
        write_packed(path, self.spec.as_config(), weights.getvalue())
