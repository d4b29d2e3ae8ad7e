"""The part of a config that, with the weights, is the whole model."""

import pkgutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, FiniteFloat, field_validator, model_validator

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.schema import FROM_FILE, Schema
from p2a_plugin.corpora.drift import DEFAULT_WIDTH
from p2a_plugin.inputs import INPUTS
from p2a_plugin.inputs.base import Input, Source
from p2a_plugin.inputs.features import FeatureInput
from p2a_plugin.inputs.label import LabelInput
from p2a_plugin.models import MODELS

if TYPE_CHECKING:
    from p2a_plugin.models.network import Network

_LONGEST_STRIDE = 16


class NetworkSettings(Schema):
    inputs: list[str] = Field(["phones"], min_length=1, description="What the network is told")
    model: str = Field("brnn", description=f"{', '.join(MODELS)}, or your own module:Class")
    model_conf: dict[str, Any] = Field({}, description="The model's settings, and `stride`")
    encoder: str | None = Field(None, description="For `model: espnet`, as in ESPnet's ASR task")
    encoder_conf: dict[str, Any] = {}

    @field_validator("inputs", mode="before")
    @classmethod
    def _allow_one_name(cls, inputs: object) -> object:
        return [inputs] if isinstance(inputs, str) else inputs


class Targets(Schema):
    """What the network predicts. The means and standard deviations are in mm."""

    channels: list[Annotated[str, Field(pattern=r"^\S+$")]] = Field(
        [], description="A file of the channels' names", json_schema_extra=FROM_FILE
    )
    ema_mean: list[FiniteFloat] = Field([], description="Filled in from --stats_dir")
    ema_std: list[FiniteFloat] = []
    simulated: bool = Field(False, description="The training data are simulated")
    drift_normalisation: bool = Field(False, description="Learn positions less the session's trend")
    drift_width: float = Field(DEFAULT_WIDTH, ge=1, description="The trend's width in utterances")

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if self.ema_mean and not len(self.channels) == len(self.ema_mean) == len(self.ema_std):
            raise ValueError("channels, ema_mean and ema_std differ in length")
        return self


@dataclass(frozen=True)
class ModelSpec:
    network: NetworkSettings
    inputs: Sequence[Input]
    targets: Targets
    # The number of frames in each of the network's steps.
    stride: int
    # The file that it came from, for messages.
    source: object

    @classmethod
    def parse(cls, config: Mapping[str, Any], source: object) -> "ModelSpec":
        network = NetworkSettings.parse(config, source)
        config = {**config, "inputs": network.inputs}
        inputs = [kind.parse(config, source) for kind in INPUTS if kind.is_asked_for(config)]
        unknown = set(network.inputs) - {model_input.name for model_input in inputs}
        if unknown or all(model_input.optional for model_input in inputs):
            others = " or ".join(kind.name for kind in INPUTS if kind.optional)
            raise UserError(
                f"{source}: inputs must hold phones, speech or both, and may add {others}, "
                f"not {network.inputs}."
            )
        if config.get("phone_inputs") and "phones" not in network.inputs:
            raise UserError(f"{source}: phone_inputs needs phones among the inputs.")
        least = max(model_input.stride for model_input in inputs)
        stride = network.model_conf.get("stride", least)
        if type(stride) is not int or not 0 < stride <= _LONGEST_STRIDE or stride % least:
            raise UserError(
                f"{source}: in model_conf, stride must be a multiple of {least}, and at most "
                f"{_LONGEST_STRIDE}, not {stride!r}."
            )
        return cls(network, inputs, Targets.parse(config, source), stride, source)

    def as_config(self) -> dict[str, Any]:
        parts = self.network, self.targets, *self.inputs
        return {key: value for part in parts for key, value in part.as_config().items()}

    def pinned(self) -> "ModelSpec":
        return replace(self, inputs=[model_input.pinned() for model_input in self.inputs])

    def portable(self) -> "ModelSpec":
        return replace(self, inputs=[model_input.portable() for model_input in self.inputs])

    def input[Kind: Input](self, kind: type[Kind]) -> Kind | None:
        return next((found for found in self.inputs if isinstance(found, kind)), None)

    def reads(self, part: str) -> bool:
        """Return whether an input reads this part of a `Source`, such as "labels" or "audio"."""
        return any(model_input.reads == part for model_input in self.inputs)

    @property
    def feature_inputs(self) -> list[FeatureInput]:
        return [model_input for model_input in self.inputs if isinstance(model_input, FeatureInput)]

    @property
    def channels(self) -> list[str]:
        return self.targets.channels

    @cached_property
    def normaliser(self) -> Normaliser:
        return Normaliser(np.array(self.targets.ema_mean), np.array(self.targets.ema_std))

    @cached_property
    def columns(self) -> list[str]:
        return [column for model_input in self.inputs for column in model_input.columns]

    @property
    def label_columns(self) -> list[str]:
        """The columns that stay the same throughout an utterance, such as its condition."""
        return [
            name for kind in self.inputs if isinstance(kind, LabelInput) for name in kind.columns
        ]

    def rows(self, source: Source, frames: slice) -> np.ndarray:
        """Return the network's input, float32 [steps, columns]. A missing input gives zeros."""
        steps, parts = -(-(frames.stop - frames.start) // self.stride), []
        for model_input in self.inputs:
            if (rows := model_input.rows(source, frames)) is None:
                parts.append(np.zeros((steps, len(model_input.columns)), np.float32))
            else:
                parts.append(_pooled(rows, self.stride // model_input.stride))
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def build_network(self, trusted: str | type | None) -> "Network":
        """Build the network. A class that is not ours is imported only if `trusted` names it."""
        absent = [key for model_input in self.inputs for key in model_input.unlearnt()]
        absent += [] if self.targets.ema_mean else ["ema_mean"]
        if absent:
            raise UserError(f"{self.source}: the config gives no {', '.join(absent)}.")
        try:
            network = self._network_class(trusted).build(self)
        except (TypeError, ValueError, IndexError, RuntimeError) as error:
            raise UserError(f"{self.source}: in model_conf, {error}.") from None
        network.stride = self.stride
        return network

    def _network_class(self, trusted: str | type | None) -> "type[Network]":
        from p2a_plugin.models.network import Network

        name = self.network.model
        if name not in MODELS and not {":", "."} & set(name):
            raise UserError(
                f"{self.source}: model must be {', '.join(MODELS)} or module:Class, not {name!r}."
            )
        if name not in MODELS and trusted != name and not isinstance(trusted, type):
            raise UserError(
                f"{self.source} needs the class {name!r}, which p2a runs only when you name it. "
                "If you trust it, give it as --network (in Python, network=)."
            )
        is_given = name not in MODELS and isinstance(trusted, type)
        found = trusted if is_given else self._imported(name)
        if not (isinstance(found, type) and issubclass(found, Network)):
            raise UserError(f"{self.source}: {name} must be a subclass of SequenceNetwork.")
        return found

    def _imported(self, name: str) -> object:
        # A user's module may lie in the working directory, which the commands do not search.
        sys.path.append(str(Path.cwd()))
        try:
            return pkgutil.resolve_name(MODELS.get(name, name))
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(f"{self.source}: cannot import {name}: {error}.") from None
        finally:
            sys.path.pop()


def _pooled(rows: np.ndarray, size: int) -> np.ndarray:
    """Return the mean of each `size` rows, and of those that are left at the end."""
    if size == 1:
        return rows
    whole = len(rows) - len(rows) % size
    means = rows[:whole].reshape(-1, size, rows.shape[1]).mean(1)
    return np.vstack([means, rows[whole:].mean(0)]) if whole < len(rows) else means
