"""Cross-validation by sentence, within the training and validation sets."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import write_text
from p2a_plugin.core.records import UNLABELLED, Utterance
from p2a_plugin.corpora.origin import is_simulated
from p2a_plugin.corpora.sentences import sentence_keys
from p2a_plugin.formats import data_folder
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.kaldi import read_optional_table, write_table
from p2a_plugin.formats.simulated import MARK
from p2a_plugin.phonetics.timed_phones import is_silence

log = logging.getLogger(__name__)

_VALID_SHARE = 0.15


def sentences(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    """The readings of each sentence, in an order that is shuffled alike on every machine."""
    groups = defaultdict(list)
    keys = sentence_keys([_reading(each) for each in utterances])
    for utterance, key in zip(utterances, keys, strict=True):
        groups[key].append(utterance)
    return sorted(groups.values(), key=lambda own: hashlib.sha256(own[0].name.encode()).digest())


def write_folds(pool: Sequence[DataFolder], folders: Sequence[Path]) -> None:
    """In each folder, data folders `test` (its fold), and `valid` and `train` from the rest."""
    if any(data.unlabelled for data in pool):
        log.warning("Without labels, readings of one sentence may fall into different folds.")
    groups, count = sentences([each for data in pool for each in data.utterances]), len(folders)
    if len(groups) < max(count, 4):
        raise UserError(f"{len(groups)} different sentences are too few for {count} folds.")
    for number, folder in enumerate(folders):
        turned = groups[number + 1 :] + groups[:number]
        held = {id(each) for each in groups[number::count]}
        rest = [each for each in turned if id(each) not in held]
        valid = max(1, round(_VALID_SHARE * len(rest)))
        sets = {"test": groups[number::count], "valid": rest[:valid], "train": rest[valid:]}
        for name, own in sets.items():
            members = sorted((each for group in own for each in group), key=lambda each: each.name)
            _write(DataFolder(folder / name, pool[0].channels, tuple(members)), pool)


def _write(data: DataFolder, pool: Sequence[DataFolder]) -> None:
    data.write()
    if any(is_simulated(each.path) for each in pool):
        write_text(data.path / MARK, "A fold of a simulated corpus.\n")
    else:
        (data.path / MARK).unlink(missing_ok=True)
    for file in data_folder.AUDIO_TABLE, data_folder.LSF_TABLE:
        known = {k: v for each in pool for k, v in read_optional_table(each.path / file).items()}
        if known:
            write_table(data.path / file, {u.name: known.get(u.name, "") for u in data.utterances})


def _reading(utterance: Utterance) -> str:
    phones = [each for each in utterance.labels.phones if not is_silence(each)]
    return utterance.name if UNLABELLED in phones else " ".join(phones)
