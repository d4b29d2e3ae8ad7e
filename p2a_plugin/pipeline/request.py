"""What the training config and --train_args ask for, read without ESPnet's training stack."""

import argparse
import json
from dataclasses import dataclass
from typing import Any

from p2a_plugin.core.files import read_yaml
from p2a_plugin.pipeline.recipe import Recipe


@dataclass(frozen=True)
class Request:
    # Everything but the limits, as text to compare.
    settings: str
    # Raising max_epoch or max_minutes continues the same run.
    limits: dict[str, Any]
    # With the options that decide what stages 3 and 4 compute put over it.
    config: dict[str, Any]

    @classmethod
    def of(cls, recipe: Recipe) -> "Request":
        config = read_yaml(recipe.train_config)
        parser = _parser()
        for key, kind in ("max_epoch", int), ("max_minutes", _minutes):
            parser.add_argument(f"--{key}", type=kind, default=config.pop(key, None))
        limits, others = parser.parse_known_args(recipe.train_args)
        settings = json.dumps([config, others], sort_keys=True, default=str)
        return cls(settings, vars(limits), _with_inputs(config, others))


def _parser() -> argparse.ArgumentParser:
    return argparse.ArgumentParser("--train_args", add_help=False, allow_abbrev=False)


def _minutes(text: str) -> float | None:
    return None if text.lower() in ("none", "null") else float(text)


def input_options() -> dict[str, dict[str, Any]]:
    """The config's keys that decide what stages 3 to 5 compute, and how ESPnet reads each."""
    # These import next to nothing.
    from espnet2.utils.nested_dict_action import NestedDictAction
    from espnet2.utils.types import str2bool

    return {
        "inputs": {"nargs": "+"},
        "frontend": {},
        "frontend_conf": {"action": NestedDictAction},
        "phone_inputs": {"nargs": "*"},
        "unit_count": {"type": int},
        "drift_normalisation": {"type": str2bool},
        "drift_width": {"type": float},
    }


def _with_inputs(config: dict[str, Any], words: list[str]) -> dict[str, Any]:
    if not words:
        return config
    parser = _parser()
    for key, reading in input_options().items():
        parser.add_argument(f"--{key}", default=argparse.SUPPRESS, **reading)
    parser.set_defaults(frontend_conf=config.get("frontend_conf") or {})
    return config | vars(parser.parse_known_args(words)[0])
