"""A recipe's data folders, once it is sure that they follow from the corpus and the options."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.records import Utterance
from p2a_plugin.corpora.dead_coils import checked_positions
from p2a_plugin.corpora.drift import Drift
from p2a_plugin.corpora.origin import Origin
from p2a_plugin.formats import data_folder
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.phonetics.durations import Durations
from p2a_plugin.phonetics.timed_phones import trim_silence
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stage_output import NeedsStage


class Datasets:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._read: dict[str, DataFolder] = {}
        self._checked: set[Origin] = set()

    def __getitem__(self, name: str) -> DataFolder:
        """Read stage 1's folder, or a hand-made one, with the training set's order of channels."""
        if name not in self._read:
            self._require_prepared(folder := self.recipe.datadir / name)
            data, origin = DataFolder.read(folder), Origin.read(folder)
            data = data if origin and origin.mouth_checked else checked_positions(data)
            if kept := [u.name for u in data.utterances if u.name in self.recipe.exclude]:
                raise NeedsStage(1, f"{folder} still holds {first_few(kept)}, despite --exclude")
            if name != self.recipe.train_set:
                data = data.select(self.train.channels)
            check_speech(data)
            self._read[name] = data
        return self._read[name]

    @property
    def train(self) -> DataFolder:
        return self[self.recipe.train_set]

    @property
    def valid(self) -> DataFolder:
        return self[self.recipe.valid_set]

    @cached_property
    def origin(self) -> Origin | None:
        """Where the training set came from, unless it is hand-made."""
        return Origin.read(self.train.path)

    @cached_property
    def durations(self) -> Durations | None:
        """The model of phone durations, if there are labels to fit one."""
        if self.train.unlabelled or self.valid.unlabelled:
            return None
        return Durations.fit(*([u.labels for u in n.utterances] for n in (self.train, self.valid)))

    def _require_prepared(self, folder: Path) -> None:
        for file in data_folder.FILES:
            if not (folder / file).exists():
                raise NeedsStage(1, f"{folder / file} is missing")
        origin, recipe = Origin.read(folder), self.recipe
        if origin is None or origin in self._checked:
            return
        asked = recipe.corpus_dir if recipe.corpus_named else None
        if origin.signature is None:
            raise NeedsStage(1, f"{folder} was left half written")
        if asked and asked.exists() and asked.resolve() != Path(origin.root):
            raise NeedsStage(1, f"{folder} was prepared from {origin.root}, not from {asked}")
        for option in "speakers", "tier":
            given, used = getattr(recipe, option), getattr(origin, option)
            if given and (given != used if option == "tier" else set(given) != set(used.split())):
                raise NeedsStage(1, f"{folder} was not prepared with this --{option}")
        if origin.corpus_has_changed():
            raise NeedsStage(1, f"{origin.root} has changed since {folder} was prepared")
        self._checked.add(origin)


class Targets:
    """What a model learns from a set: the positions during speech, less any drift."""

    def __init__(self, train: DataFolder, drift_width: float | None) -> None:
        self.drift = Drift(trimmed(train), drift_width) if drift_width else None
        # The dumps and statistics of these targets lie in folders of this name.
        self.name = f"drift{drift_width:g}" if drift_width else ""

    def of(self, data: DataFolder) -> list[Utterance]:
        return list(map(self.drift.remove, trimmed(data))) if self.drift else trimmed(data)

    def digest(self, data: DataFolder) -> str:
        if self.drift is None:
            return data.digest
        offsets = np.array([self.drift.offset(utterance) for utterance in data.utterances])
        return data.digest + hashlib.sha256(offsets.tobytes()).hexdigest()


def trimmed(data: DataFolder) -> list[Utterance]:
    return [trim_silence(utterance) for utterance in data.utterances]


def check_speech(data: DataFolder) -> None:
    """Refuse an utterance or a channel that has nothing to learn from or to score."""
    known = np.array([(~np.isnan(utterance.ema)).any(0) for utterance in trimmed(data)])
    names = [utterance.name for utterance in data.utterances]
    for kind, labels, axis in ("utterance", names, 1), ("channel", data.channels, 0):
        if empty := [label for label, ok in zip(labels, known.any(axis), strict=True) if not ok]:
            raise UserError(
                f"{data.path}: no positions during speech in {kind} {first_few(empty)}."
            )
