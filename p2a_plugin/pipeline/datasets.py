"""Reading a recipe's data folders, after checking that they match the corpus and the options."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.records import Utterance
from p2a_plugin.corpora.corpus import CALIBRATION
from p2a_plugin.corpora.dead_coils import checked_positions
from p2a_plugin.corpora.mouth_scale import by_speaker
from p2a_plugin.corpora.origin import Origin
from p2a_plugin.formats import data_folder
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.phonetics.timed_phones import trim_silence
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stage_output import NeedsStage

log = logging.getLogger(__name__)


class Datasets:
    def __init__(self, recipe: Recipe, needs_labels: Callable[[], bool] = bool) -> None:
        """If `needs_labels()`, a speaker who has no labels at all is left out."""
        self.recipe, self._needs_labels = recipe, needs_labels
        self._read: dict[str, DataFolder] = {}
        self._speakers: dict[str, dict[str, list[Utterance]]] = {}
        self._checked: set[Origin] = set()

    def __getitem__(self, name: str) -> DataFolder:
        """Read stage 1's folder, or a hand-made one, with the training set's channels."""
        if name not in self._read:
            self._require_prepared(folder := self.recipe.datadir / name)
            data, origin = DataFolder.read(folder), Origin.read(folder)
            data = data if origin and origin.mouth_checked else checked_positions(data)
            names = (utterance.name for utterance in data.utterances)
            if kept := [key for key in names if key in self.recipe.exclude]:
                raise NeedsStage(1, f"{folder} still holds {first_few(kept)}, despite --exclude")
            if data.unlabelled and self._needs_labels():
                data = _without_unlabelled_speakers(data)
            if name != self.recipe.train_set:
                data = data.select(self.train.channels)
            check_speech(data, every_channel=name == self.recipe.train_set)
            self._read[name] = data
        return self._read[name]

    def speakers(self, name: str) -> dict[str, list[Utterance]]:
        if name not in self._speakers:
            self._speakers[name] = by_speaker(self[name].utterances)
        return self._speakers[name]

    def describing(self, speaker: str, scored: str) -> str:
        """Return the set that gives a speaker's statistics: if possible, not the scored one."""
        has_calibration = (self.recipe.datadir / CALIBRATION / "ema.scp").exists()
        names = self.recipe.train_set, *[CALIBRATION] * has_calibration, self.recipe.valid_set
        return next((name for name in names if speaker in self.speakers(name)), scored)

    def speech_of(self, speaker: str, name: str, channels: Sequence[str] = ()) -> DataFolder:
        """Return a speaker's part of a set without outer silence, in their or these channels."""
        utterances = tuple(map(trim_silence, self.speakers(name)[speaker]))
        speech = replace(self[name], utterances=utterances)
        if not channels:
            known = self.speakers(self.describing(speaker, name))[speaker]
            recorded = speech.measured_channels([*map(trim_silence, known)])
            channels = [name for name in speech.measured_channels(utterances) if name in recorded]
        return speech.select(channels)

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
        for option in "speakers", "test_speakers", "tier":
            given, used = getattr(recipe, option), getattr(origin, option)
            is_given = given is not None if option == "test_speakers" else bool(given)
            if is_given and (given != used if option == "tier" else {*given} != {*used.split()}):
                raise NeedsStage(1, f"{folder} was not prepared with this --{option}")
        corpora_exist = all(Path(corpus.corpus_dir).is_dir() for corpus in recipe.corpora or ())
        if recipe.corpora and recipe.corpora != origin.parts and corpora_exist:
            raise NeedsStage(1, f"{folder} was prepared from another list of corpora")
        if origin.corpus_has_changed():
            raise NeedsStage(1, f"{origin.root} has changed since {folder} was prepared")
        self._checked.add(origin)


def trimmed(data: DataFolder) -> list[Utterance]:
    return [trim_silence(utterance) for utterance in data.utterances]


@cache
def _say_once(message: str) -> None:
    """Every stage reads the sets anew, and they share a process."""
    log.info("%s", message)


def _without_unlabelled_speakers(data: DataFolder) -> DataFolder:
    unlabelled = set(data.unlabelled)
    speakers = {utterance.name: utterance.speaker for utterance in data.utterances}
    labelled = {speaker for name, speaker in speakers.items() if name not in unlabelled}
    if not labelled or not (others := sorted(set(speakers.values()) - labelled)):
        return data
    _say_once(f"{data.path}: no labels, so left out: {first_few(others)}.")
    kept = (utterance for utterance in data.utterances if utterance.speaker in labelled)
    return replace(data, utterances=tuple(kept))


def check_speech(data: DataFolder, every_channel: bool = True) -> None:
    """Refuse an utterance or a channel that has nothing to learn from or to score."""
    known = np.array([(~np.isnan(utterance.ema)).any(0) for utterance in trimmed(data)])
    pairs = zip(data.utterances, known.any(1), strict=True)
    if empty := [utterance.name for utterance, has in pairs if not has]:
        raise UserError(f"{data.path}: no positions during speech in utterance {first_few(empty)}.")
    if every_channel and (empty := np.compress(~known.any(0), data.channels).tolist()):
        raise UserError(f"{data.path}: no positions during speech in channel {first_few(empty)}.")
