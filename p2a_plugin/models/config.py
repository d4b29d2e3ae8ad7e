"""A training config: its file and --train_args, parsed once and without ESPnet's training stack."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from p2a_plugin.core.files import read_yaml
from p2a_plugin.core.schema import Schema, add_options
from p2a_plugin.inputs import INPUTS
from p2a_plugin.inputs.corpus_lsf import CORPUS_LSF
from p2a_plugin.models.spec import ModelSpec, NetworkSettings, Targets

# Raising one of these continues the same run.
LIMITS = "max_epoch", "max_minutes"


class TrainingSettings(Schema):
    """Our keys for training, and those of ESPnet's that it would take with a senseless value."""

    pretrained: str | None = Field(None, description="A packed model to start from")
    loss: Literal["squared", "rmse"] = "squared"
    average_updates: PositiveInt = Field(1, description="The span of the weights' running average")
    max_minutes: PositiveFloat | None = Field(None, description="A budget over all resumptions")
    batch_frames: PositiveInt = Field(256, description="TMDN: the frames of a minibatch")
    subset_schedule: list[list[Annotated[int, Field(gt=0, le=10**6)]]] = Field(
        [[20, 5], [10, 10], [5, 20], [2, 50], [1, 2600]],
        min_length=1,
        description="TMDN with scg: stages of [subsets, updates on each]",
    )
    max_epoch: PositiveInt | None = None
    # ESPnet would take 0 and learn nothing. `.inf` turns clipping off.
    grad_clip: PositiveFloat | None = None
    batch_size: PositiveInt | None = None
    accum_grad: PositiveInt | None = None
    init_param: list[str] = []


def schemas() -> list[type[Schema]]:
    """Return every class that declares keys of a config."""
    return [NetworkSettings, Targets, TrainingSettings, *INPUTS[::-1]]


@dataclass(frozen=True)
class Config:
    spec: ModelSpec
    training: TrainingSettings
    # Everything but the limits, as text that tells whether an experiment had the same settings.
    settings: str

    @classmethod
    def read(cls, file: Path, words: Sequence[str] = (), corpus_has_lsf: bool = False) -> "Config":
        """Read `file`, and put the options in `words` over it."""
        given, parser = read_yaml(file), _parser()
        for key in LIMITS:
            parser.add_argument(f"--{key}")
        other_words = parser.parse_known_args(words)[1]
        unlimited = {key: value for key, value in given.items() if key not in LIMITS}
        settings = json.dumps([unlimited, other_words], sort_keys=True, default=str)
        if words:
            add_options(parser := _parser(), schemas())
            namespace = argparse.Namespace(**{str(key): value for key, value in given.items()})
            given = vars(parser.parse_known_args(words, namespace)[0])
        if corpus_has_lsf and given.get("frontend", "lsf") == "lsf":
            given = given | {"frontend": CORPUS_LSF}
        source = f"{file} with --train_args" if other_words else file
        return cls(ModelSpec.parse(given, source), TrainingSettings.parse(given, source), settings)

    @property
    def limits(self) -> dict[str, Any]:
        return {key: getattr(self.training, key) for key in LIMITS}

    @property
    def named_files(self) -> list[Path]:
        """The local files that training starts from."""
        checkpoints = (option.split(":")[0] for option in self.training.init_param)
        names = [self.training.pretrained, *checkpoints]
        return [path for name in names if name and (path := Path(name).expanduser()).exists()]


def _parser() -> argparse.ArgumentParser:
    return argparse.ArgumentParser("--train_args", add_help=False, allow_abbrev=False)
