"""Trained models on disk: an experiment's config and weights, or the zip that packs both."""

import io
import pickle
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
import yaml

from p2a_plugin import __version__
from p2a_plugin.errors import UserError
from p2a_plugin.formats.files import parse_yaml, read_yaml, replacing
from p2a_plugin.formats.records import FRAME_RATE
from p2a_plugin.inference.spec import ModelSpec
from p2a_plugin.models import Network

FORMAT_VERSION = 1
_CONFIG, _WEIGHTS, _META = "config.yaml", "model.pth", "meta.yaml"
# Saved weights carry the name that ESPnet's wrapper gives the network.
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
        try:
            with zipfile.ZipFile(path) as archive:
                config, weights = parse_yaml(archive.read(_CONFIG), path), archive.read(_WEIGHTS)
        except (zipfile.BadZipFile, KeyError) as error:
            raise UserError(f"{path}: not a model packed by stage 9: {error}.") from None
        if (version := config.get("format_version")) != FORMAT_VERSION:
            raise UserError(f"{path}: has format {version}; this release reads {FORMAT_VERSION}.")
        return cls._restore(ModelSpec.from_config(config, path), weights, path)

    @classmethod
    def _restore(cls, spec: ModelSpec, weights: bytes, source: Path) -> "TrainedModel":
        try:
            state = dict(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
        except (pickle.UnpicklingError, RuntimeError, EOFError, TypeError, ValueError):
            raise UserError(f"{source}: the weights are damaged, or more than tensors.") from None
        network = spec.build_network(source)
        try:
            network.load_state_dict({key.removeprefix(_PREFIX): state[key] for key in state})
        except RuntimeError as error:
            raise UserError(f"{source}: the weights do not fit the config. {error}") from None
        return cls(spec, network.eval())

    def pack(self, path: Path) -> None:
        """Write an ESPnet model zoo zip that names no file outside itself."""
        config = {"format_version": FORMAT_VERSION, "frame_rate": FRAME_RATE, "unit": "mm"}
        meta = {
            "files": {"model_file": _WEIGHTS},
            "yaml_files": {"train_config": _CONFIG},
            "p2a_plugin": __version__,
        }
        weights = io.BytesIO()
        torch.save(self.network.state_dict(prefix=_PREFIX), weights)
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(_META, yaml.safe_dump(meta))
            archive.writestr(_CONFIG, yaml.safe_dump(config | asdict(self.spec), sort_keys=False))
            archive.writestr(_WEIGHTS, weights.getvalue())
