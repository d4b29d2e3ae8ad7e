"""Cross-validation by sentence or by speaker, within the training and validation sets."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import write_text
from p2a_plugin.core.ownership import remove
from p2a_plugin.core.records import Utterance
from p2a_plugin.corpora.corpus import CALIBRATION
from p2a_plugin.corpora.mouth_scale import speaker_name
from p2a_plugin.corpora.origin import is_simulated
from p2a_plugin.corpora.overlap import SENTENCE_TABLE, content_key, reading
from p2a_plugin.corpora.preparation import START_TABLE
from p2a_plugin.corpora.sentences import sentence_keys
from p2a_plugin.formats.data_folder import LSF_TABLE, DataFolder
from p2a_plugin.formats.kaldi import read_locations, read_optional_table, write_table
from p2a_plugin.formats.palates import read_palates, write_palates
from p2a_plugin.formats.simulated import MARK
from p2a_plugin.pipeline.datasets import Datasets

log = logging.getLogger(__name__)

_VALID_SHARE = 0.15


def sentences(
    utterances: Sequence[Utterance], given: Mapping[str, str] | None = None
) -> list[list[Utterance]]:
    """Group the readings by sentence, in an order that is shuffled alike on every machine.

    `given` holds the sentences that the corpus names, by id.
    """
    groups = defaultdict(list)
    named = given or {}
    keys = sentence_keys(
        [
            named.get(utterance.name) or reading(utterance) or content_key(utterance)
            for utterance in utterances
        ]
    )
    for utterance, key in zip(utterances, keys, strict=True):
        groups[key].append(utterance)
    return sorted(
        groups.values(), key=lambda group: hashlib.sha256(group[0].name.encode()).digest()
    )


def write_folds(sets: Datasets, folders: Sequence[Path]) -> None:
    """Write in each folder its fold as the set `test`, and the rest as `valid` and `train`."""
    pool = sets.train, sets.valid
    named = read_optional_table(pool[0].path / SENTENCE_TABLE)
    named |= read_optional_table(pool[1].path / SENTENCE_TABLE)
    if any(not named.get(name) for data in pool for name in data.unlabelled):
        log.warning("Without labels, readings of one sentence may fall into different folds.")
    groups, count = sentences([*sets.train.utterances, *sets.valid.utterances], named), len(folders)
    if len(groups) < max(count, 4):
        raise UserError(f"{len(groups)} different sentences are too few for {count} folds.")
    for number, folder in enumerate(folders):
        later_first = [*range(number + 1, len(groups)), *range(number)]
        rest = [groups[place] for place in later_first if place % count != number]
        valid = max(1, round(_VALID_SHARE * len(rest)))
        parts = {"test": groups[number::count], "valid": rest[:valid], "train": rest[valid:]}
        for name, part in parts.items():
            members = sorted(chain(*part), key=lambda utterance: utterance.name)
            _write(DataFolder(folder / name, pool[0].channels, tuple(members)), pool)


def fold_speakers(sets: Datasets) -> list[str]:
    """Return the speakers who can be held out: those with training and validation utterances."""
    train, valid = (sets.speakers(name) for name in (sets.recipe.train_set, sets.recipe.valid_set))
    if len(speakers := [name for name in train if name in valid]) < 2:
        raise UserError(
            f"`folds: speakers` needs two speakers in both {sets.train.path} and {sets.valid.path}."
        )
    return speakers


def write_speaker_folds(sets: Datasets, folders: Sequence[Path]) -> None:
    """Hold out one speaker in each folder. They are tested on sentences that training lacks."""
    pool = sets.train, sets.valid
    for speaker, folder in zip(fold_speakers(sets), folders, strict=True):
        for whole, names in (sets.train, ("train", CALIBRATION)), (sets.valid, ("valid", "test")):
            others, held_out = list[Utterance](), list[Utterance]()
            for utterance in whole.utterances:
                (held_out if speaker_name(utterance) == speaker else others).append(utterance)
            for name, members in zip(names, (others, held_out), strict=True):
                _write(DataFolder(folder / name, whole.channels, tuple(members)), pool)


def _write(data: DataFolder, pool: Sequence[DataFolder]) -> None:
    conditions = {name: value for whole in pool for name, value in whole.conditions.items()}
    replace(data, phone_set=pool[0].phone_set, conditions=conditions).write()
    data.write_audio({name: audio for whole in pool for name, audio in whole.audio().items()})
    if any(is_simulated(whole.path) for whole in pool):
        write_text(data.path / MARK, "A fold of a simulated corpus.\n")
    else:
        remove(data.path / MARK)
    write_palates(data.path, read_palates(pool[0].path))
    names = [utterance.name for utterance in data.utterances]
    for file in SENTENCE_TABLE, START_TABLE, LSF_TABLE:
        read, table = read_locations if file == LSF_TABLE else read_optional_table, dict[str, str]()
        for path in filter(Path.exists, (whole.path / file for whole in pool)):
            table |= read(path)
        write_table(data.path / file, {name: table[name] for name in names if name in table})
