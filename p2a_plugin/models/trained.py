"""Trained models on disk: an experiment's config and weights, or the zip that packs both."""

import io
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_yaml
from p2a_plugin.formats.packed import Packed
from p2a_plugin.models.network import Network
from p2a_plugin.models.speakers import Speaker, Speakers
from p2a_plugin.models.spec import ModelSpec, Targets

# Saved weights carry the name that ESPnet's wrapper gives the network. The rest is the trainer's.
PREFIX = "network."


@dataclass(frozen=True)
class TrainedModel:
    spec: ModelSpec
    network: Network
    # An experiment's files do not hold these.
    speakers: Speakers | None = None

    @classmethod
    def from_files(cls, config: Path, weights: Path, trusted: str | type | None = None) -> Self:
        """Load an experiment's files. `trusted` is a user's own network class, or its name."""
        spec = ModelSpec.parse(read_yaml(config), config)
        return cls._restore(spec, weights.read_bytes(), weights, trusted)

    @classmethod
    def from_packed(cls, path: Path, trusted: str | type | None = None) -> Self:
        packed = Packed.read(path)
        model = cls._restore(ModelSpec.parse(packed.config, path), packed.weights, path, trusted)
        return replace(model, speakers=Speakers.from_json(packed.speaker, path))

    @classmethod
    def _restore(
        cls, spec: ModelSpec, weights: bytes, source: Path, trusted: str | type | None
    ) -> Self:
        try:
            state = dict(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
        except (pickle.UnpicklingError, RuntimeError, EOFError, TypeError, ValueError):
            raise UserError(f"{source}: the weights are damaged, or more than tensors.") from None
        network = spec.build_network(trusted)
        tensors = {key.removeprefix(PREFIX): state[key] for key in state if key.startswith(PREFIX)}
        try:
            network.load_state_dict(tensors)
        except RuntimeError as error:
            raise UserError(f"{source}: the weights do not fit the config. {error}") from None
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise UserError(f"{source}: some weights are not finite.")
        return cls(spec, network.eval())

    def as_speaker(self, name: str | None) -> Self:
        """Return the model whose positions are in that speaker's mouth. None is the average one."""
        if not self.speakers:
            return self
        mouth, spec = self.speakers.mouth(name, self.spec.source), self.spec
        if not isinstance(mouth, Speaker) or len(self.speakers.speakers) < 2:
            return self
        targets = spec.targets.as_config() | {"ema_mean": mouth.mean, "ema_std": mouth.std}
        return replace(self, spec=replace(spec, targets=Targets.parse(targets, spec.source)))

    def channels_of(self, speaker: str | None) -> list[str]:
        """Return the channels that were recorded of a speaker, or all for the average mouth."""
        mouth = self.speakers and self.speakers.mouth(speaker, self.spec.source)
        return mouth.channels if isinstance(mouth, Speaker) else self.spec.channels

    def packed(self) -> Packed:
        assert self.speakers is not None
        torch.save(self.network.state_dict(prefix=PREFIX), weights := io.BytesIO())
        return Packed(self.spec.portable().as_config(), weights.getvalue(), self.speakers.as_json())
