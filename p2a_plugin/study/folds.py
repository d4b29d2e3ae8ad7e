"""Cross-validation by sentence, within the training and validation sets."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from p2a_plugin.errors import UserError
from p2a_plugin.features.phones import is_silence
from p2a_plugin.formats import data_folder
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.kaldi import read_optional_table, write_table
from p2a_plugin.formats.records import UNLABELLED, Utterance

log = logging.getLogger(__name__)

# Readings of one sentence differ in a few phones, but share this much of their phone triples.
_SAME_SENTENCE = 0.5
_VALID_SHARE, _ROWS_AT_ONCE = 0.15, 500


def sentences(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    """The readings of each sentence, in an order that is shuffled alike on every machine."""
    numbers: dict[object, int] = {}
    triples = [{numbers.setdefault(n, len(numbers)) for n in _triples(u)} for u in utterances]
    sizes = np.array([len(each) for each in triples])
    columns = [number for each in triples for number in each]
    holds = csr_array((np.ones(len(columns)), columns, np.r_[0, sizes.cumsum()]))
    pairs = []
    for start in range(0, len(sizes), _ROWS_AT_ONCE):
        shared = (holds[start : start + _ROWS_AT_ONCE] @ holds.T).tocoo()
        rows, others = shared.row + start, shared.col
        alike = 2 * shared.data >= _SAME_SENTENCE * (sizes[rows] + sizes[others])
        pairs.append([rows[alike], others[alike]])
    linked = np.hstack(pairs)
    count, labels = connected_components(csr_array((np.ones(linked.shape[1]), tuple(linked))))
    groups: list[list[Utterance]] = [[] for _ in range(count)]
    for utterance, label in zip(utterances, labels, strict=True):
        groups[label].append(utterance)
    return sorted(groups, key=lambda own: hashlib.sha256(own[0].name.encode()).digest())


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
    for file in data_folder.AUDIO_TABLE, data_folder.LSF_TABLE:
        known = {k: v for each in pool for k, v in read_optional_table(each.path / file).items()}
        if known:
            write_table(data.path / file, {u.name: known.get(u.name, "") for u in data.utterances})


def _triples(utterance: Utterance) -> list[object]:
    phones = [each for each in utterance.labels.phones if not is_silence(each)]
    if UNLABELLED in phones:
        return [utterance.name]
    return list(zip(["", *phones], phones, [*phones[1:], ""], strict=False))
