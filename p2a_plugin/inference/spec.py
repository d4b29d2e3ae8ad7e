"""The part of a training config that, with the weights, is the whole model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from p2a_plugin.errors import UserError
from p2a_plugin.features.drift import drift_width
from p2a_plugin.features.frontend import Frontend
from p2a_plugin.features.normalise import Normaliser
from p2a_plugin.models import MODELS, Network


@dataclass(frozen=True)
class ModelSpec:
    model: str
    model_conf: dict[str, Any]
    channels: list[str]
    ema_mean: list[float]  # mm
    ema_std: list[float]  # mm
    simulated: bool
    # If set, positions were learnt less the session's trend, which the predictor must add.
    drift_width: float | None = None
    # A model has either phones or the other three.
    token_list: list[str] = field(default_factory=list)
    frontend: Frontend | None = None
    speech_mean: list[float] = field(default_factory=list)
    speech_std: list[float] = field(default_factory=list)

    @classmethod
    def from_config(cls, config: Mapping[str, Any], source: object) -> "ModelSpec":
        frontend = Frontend.from_config(config, source)
        keys = ["model", "model_conf", "channels", "ema_mean", "ema_std", "simulated"]
        keys += ["speech_mean", "speech_std"] if frontend else ["token_list"]
        if absent := [key for key in keys if config.get(key) is None]:
            raise UserError(f"{source}: the config gives no {', '.join(absent)}.")
        spec = cls(
            frontend=frontend,
            drift_width=drift_width(config, source),
            **{key: config[key] for key in keys},
        )
        if not len(spec.channels) == len(spec.ema_mean) == len(spec.ema_std):
            raise UserError(f"{source}: channels, ema_mean and ema_std differ in length.")
        if len(spec.speech_mean) != len(spec.speech_std):
            raise UserError(f"{source}: speech_mean and speech_std differ in length.")
        return spec

    def as_config(self) -> dict[str, Any]:
        config = {key: value for key, value in asdict(self).items() if value not in (None, [])}
        config["drift_normalisation"] = self.drift_width is not None
        return config | (self.frontend.as_config() if self.frontend else {"inputs": ["phones"]})

    @property
    def normaliser(self) -> Normaliser:
        return Normaliser(np.array(self.ema_mean), np.array(self.ema_std))

    @property
    def speech_normaliser(self) -> Normaliser:
        return Normaliser(np.array(self.speech_mean), np.array(self.speech_std))

    def build_network(self, source: object) -> Network:
        if self.model not in MODELS:
            raise UserError(f"{source}: model must be {' or '.join(MODELS)}, not {self.model!r}.")
        sizes = len(self.channels), len(self.token_list), len(self.speech_mean)
        try:
            return MODELS[self.model](*sizes, **self.model_conf)
        except (TypeError, ValueError) as error:
            raise UserError(f"{source}: in model_conf, {error}.") from None
