"""The part of a training config that, with the weights, is the whole model."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.records import TimedPhones
from p2a_plugin.corpora.drift import drift_width
from p2a_plugin.inputs.frontends.frontend import Frontend, input_kinds
from p2a_plugin.inputs.phones import FEATURE_COUNT, PhoneInputs, phone_input_kinds
from p2a_plugin.inputs.units import Units
from p2a_plugin.models import MODELS, Network
from p2a_plugin.phonetics.timed_phones import Vocabulary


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
    # For phones. The last two are each token's phonological features, and SentencePiece's model.
    token_list: list[str] = field(default_factory=list)
    phone_inputs: list[str] = field(default_factory=list)
    token_features: list[list[float]] = field(default_factory=list)
    unit_model: str | None = None
    # For speech.
    frontend: Frontend | None = None
    speech_mean: list[float] = field(default_factory=list)
    speech_std: list[float] = field(default_factory=list)

    @classmethod
    def from_config(cls, config: Mapping[str, Any], source: object) -> "ModelSpec":
        frontend, kinds = Frontend.from_config(config, source), phone_input_kinds(config, source)
        keys = ["model", "model_conf", "channels", "ema_mean", "ema_std", "simulated"]
        keys += ["speech_mean", "speech_std"] if frontend else []
        if "phones" in input_kinds(config, source):
            keys += ["token_list"] + ["token_features"] * ("features" in kinds)
            keys += ["unit_model"] * ("units" in kinds)
        elif kinds:
            raise UserError(f"{source}: phone_inputs needs phones among the inputs.")
        if absent := [key for key in keys if config.get(key) is None]:
            raise UserError(f"{source}: the config gives no {', '.join(absent)}.")
        given = {key: config[key] for key in keys}
        spec = cls(
            frontend=frontend, drift_width=drift_width(config, source), phone_inputs=kinds, **given
        )
        try:
            spec._check()
        except (TypeError, ValueError, IndexError, RuntimeError) as error:
            raise UserError(f"{source}: {error}.") from None
        return spec

    def _check(self) -> None:
        if not len(self.channels) == len(self.ema_mean) == len(self.ema_std):
            raise ValueError("channels, ema_mean and ema_std differ in length")
        if len(self.speech_mean) != len(self.speech_std):
            raise ValueError("speech_mean and speech_std differ in length")
        for key in "channels", "token_list":
            if not all(isinstance(n, str) and n.split() == [n] for n in getattr(self, key)):
                raise ValueError(f"{key} must list names without spaces")
        if not np.isfinite(
            [*self.ema_mean, *self.ema_std, *self.speech_mean, *self.speech_std]
        ).all():
            raise ValueError("the means and deviations must be numbers")
        if np.shape(self.token_features) not in ((0,), (len(self.token_list), FEATURE_COUNT)):
            raise ValueError(f"token_features must give {FEATURE_COUNT} values for each token")
        if not isinstance(self.model_conf, dict) or not isinstance(self.input_names, list):
            raise ValueError("model_conf must hold `key: value` lines")

    def as_config(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        config = {key: value for key, value in values.items() if value not in (None, [])}
        config["inputs"] = ["phones"] * bool(self.token_list) + ["speech"] * bool(self.frontend)
        config["drift_normalisation"] = self.drift_width is not None
        return config | (self.frontend.portable().as_config() if self.frontend else {})

    @cached_property
    def normaliser(self) -> Normaliser:
        return Normaliser(np.array(self.ema_mean), np.array(self.ema_std))

    @cached_property
    def speech_normaliser(self) -> Normaliser:
        return Normaliser(
            np.array(self.speech_mean, np.float32), np.array(self.speech_std, np.float32)
        )

    @cached_property
    def phones(self) -> PhoneInputs:
        units = self.unit_model and Units(base64.b64decode(self.unit_model), self.token_list)
        return PhoneInputs(self.token_list, self.phone_inputs, self.token_features, units or None)

    @property
    def stride(self) -> int:
        return self.model_conf.get("stride", 1)

    @property
    def takes_tokens(self) -> bool:
        """Whether each step's input is no more than a phone's number."""
        return not (self.frontend or self.phone_inputs or self.stride != 1)

    @property
    def input_names(self) -> list[str]:
        speech = [f"speech {number}" for number in range(len(self.speech_mean))]
        return (self.phones.names if self.token_list else []) + speech

    def inputs(self, labels: TimedPhones | None, speech: np.ndarray | None) -> np.ndarray:
        """What the network takes, one row a step. An input that is None becomes zeros."""
        if self.takes_tokens and labels:
            return Vocabulary(self.token_list).frames(labels)
        phones = (
            _pooled(self.phones.frames(labels), self.stride) if labels and self.token_list else None
        )
        if speech is not None and self.frontend:
            if speech.shape[1] != len(self.speech_mean):
                raise UserError(
                    f"The model takes {len(self.speech_mean)} features a frame, "
                    f"but the data have {speech.shape[1]}."
                )
            normalised = self.speech_normaliser.normalise(speech)
            speech = _pooled(normalised, self.stride // self.frontend.stride)
        given = [each for each in (phones, speech) if each is not None]
        if not (self.token_list and self.frontend):
            return given[0]
        widths = len(self.phones.names), len(self.speech_mean)
        blanks = (np.zeros((len(given[0]), width), np.float32) for width in widths)
        return np.hstack(
            [z if n is None else n for n, z in zip((phones, speech), blanks, strict=True)]
        )

    def build_network(self, source: object) -> Network:
        if not isinstance(self.model, str) or self.model not in MODELS:
            raise UserError(f"{source}: model must be {' or '.join(MODELS)}, not {self.model!r}.")
        if self.model == "tmdn" and self.token_list:
            raise UserError(f"{source}: a TMDN takes speech: set `inputs: [speech]`.")
        sizes = (len(self.token_list), 0) if self.takes_tokens else (0, len(self.input_names))
        try:
            network = MODELS[self.model](len(self.channels), *sizes, **self.model_conf)
        except (TypeError, ValueError) as error:
            raise UserError(f"{source}: in model_conf, {error}.") from None
        if self.frontend and network.stride % self.frontend.stride:
            raise UserError(f"{source}: an encoder needs a BRNN or a linear map with `stride: 4`.")
        return network


def _pooled(rows: np.ndarray, size: int) -> np.ndarray:
    """The mean of each `size` rows, and of those that are left."""
    if size == 1:
        return rows
    whole = len(rows) - len(rows) % size
    means = rows[:whole].reshape(-1, size, rows.shape[1]).mean(1)
    return np.vstack([means, rows[whole:].mean(0)]) if whole < len(rows) else means
