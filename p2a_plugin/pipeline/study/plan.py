"""A study's file, and the runs that it asks for."""

import copy
import hashlib
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_yaml
from p2a_plugin.pipeline.shipped import find_config

# ESPnet shuffles by seed plus epoch, so neighbouring seeds would share their data orders.
SEED_STEP = 1000
_MOST_RUNS = 20_000
_KEYS = "config", "settings", "grid", "seeds", "folds"


@dataclass(frozen=True)
class Run:
    # Its point of the grid, as a title and as each key's value.
    system: str
    point: dict[str, Any]
    seed: int
    fold: int | None
    # A worker leaves this empty, and reads the run's own config file.
    config: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The name of the run's folder."""
        plain = re.sub(r"[^\w.=-]+", "_", self.system)
        if plain != self.system.replace(" ", "_") or len(plain) > 120:
            plain = f"{plain[:120]}_{hashlib.sha256(self.system.encode()).hexdigest()[:6]}"
        return f"{plain}_seed{self.seed}"

    @property
    def title(self) -> str:
        return f"{self.system}, seed {self.seed}" + (f", fold {self.fold}" if self.fold else "")


@dataclass(frozen=True)
class Study:
    path: Path
    # Both have dotted keys of a training config, and `config` for its file.
    settings: dict[str, Any]
    grid: dict[str, list[Any]]
    seeds: int
    folds: int | None
    # Whether each fold is a speaker.
    by_speaker: bool = False

    @classmethod
    def read(cls, path: Path, count_speakers: Callable[[], int] = int) -> "Study":
        given = read_yaml(path)
        if unknown := [str(key) for key in given if key not in _KEYS]:
            raise UserError(f"{path}: no such key as {unknown[0]}. It takes {', '.join(_KEYS)}.")
        settings, grid = (given.get(key) or {} for key in ("settings", "grid"))
        for part in settings, grid:
            if not isinstance(part, dict) or not all(isinstance(key, str) for key in part):
                raise UserError(f"{path}: settings and grid hold `key: value` lines.")
        for key, values in grid.items():
            if not isinstance(values, list) or not 0 < len(values) == len(set(map(_text, values))):
                raise UserError(f"{path}: in grid, {key} must list different values.")
        if "seed" in grid:
            raise UserError(f"{path}: give a number of seeds as `seeds: N`, and not in the grid.")
        seeds, folds = given.get("seeds", 1), given.get("folds")
        if by_speaker := folds == "speakers":
            folds = count_speakers()
        for key, count, least in ("seeds", seeds, 1), ("folds", 2 if folds is None else folds, 2):
            if type(count) is not int or count < least:
                raise UserError(
                    f"{path}: {key} must be a whole number from {least}, not {count!r}."
                )
        if (count := math.prod(map(len, grid.values())) * seeds * (folds or 1)) > _MOST_RUNS:
            raise UserError(f"{path}: asks for {count} runs. The limit is {_MOST_RUNS}.")
        base = {"config": given["config"]} if "config" in given else {}
        return cls(path, base | settings, grid, seeds, folds, by_speaker)

    def runs(self) -> list[Run]:
        """List the runs seed by seed, so that a study that stops early has covered its grid."""
        systems, runs = list(self._systems()), []
        folds = range(1, self.folds + 1) if self.folds else [None]
        for number, (title, point, config), fold in product(range(self.seeds), systems, folds):
            seed = config.get("seed", 0) + SEED_STEP * number
            runs.append(Run(title, point, seed, fold, config | {"seed": seed}))
        return runs

    def _systems(self) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
        short = [key.rpartition(".")[2] for key in self.grid]
        names = short if len(set(short)) == len(short) else list(self.grid)
        for values in product(*self.grid.values()):
            point = dict(zip(self.grid, values, strict=True))
            shown = (Path(str(v)).stem if k == "config" else _text(v) for k, v in point.items())
            title = " ".join(f"{name}={text}" for name, text in zip(names, shown, strict=True))
            yield title or "base", point, self._config(self.settings | point)

    def _config(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(settings.get("config"), str):
            raise UserError(f"{self.path}: name a training config, as in `config: train`.")
        beside = self.path.parent / settings["config"]
        config = read_yaml(beside if beside.is_file() else find_config(Path(settings["config"])))
        for dotted, value in settings.items():
            *parents, key = dotted.split(".")
            section = config
            for parent in parents:
                if not isinstance(section := section.setdefault(parent, {}), dict):
                    raise UserError(f"{self.path}: {dotted}: {parent} has no keys of its own.")
            section[key] = copy.deepcopy(value)
        del config["config"]
        if not isinstance(config.get("seed", 0), int):
            raise UserError(f"{self.path}: the config's seed must be a whole number.")
        return config


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), default=str)
