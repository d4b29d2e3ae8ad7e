"""The part of a training config that, with the weights, is the whole model."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from p2a_plugin.errors import UserError
from p2a_plugin.features.normalise import Normaliser
from p2a_plugin.models import MODELS, Network


@dataclass(frozen=True)
class ModelSpec:
    model: str
    model_conf: dict[str, Any]
    token_list: list[str]
    channels: list[str]
    ema_mean: list[float]  # mm
    ema_std: list[float]  # mm
    simulated: bool

    @classmethod
    def from_config(cls, config: Mapping[str, Any], source: object) -> "ModelSpec":
        keys = [field.name for field in fields(cls)]
        if absent := [key for key in keys if config.get(key) is None]:
            raise UserError(f"{source}: the config gives no {', '.join(absent)}.")
        spec = cls(**{key: config[key] for key in keys})
        if not len(spec.channels) == len(spec.ema_mean) == len(spec.ema_std):
            raise UserError(f"{source}: channels, ema_mean and ema_std differ in length.")
        return spec

    @property
    def normaliser(self) -> Normaliser:
        return Normaliser(np.array(self.ema_mean), np.array(self.ema_std))

    def build_network(self, source: object) -> Network:
        if self.model not in MODELS:
            raise UserError(f"{source}: model must be {' or '.join(MODELS)}, not {self.model!r}.")
        sizes = {"num_tokens": len(self.token_list), "num_channels": len(self.channels)}
        try:
            return MODELS[self.model](**sizes, **self.model_conf)
        except (TypeError, ValueError) as error:
            raise UserError(f"{source}: in model_conf, {error}.") from None
