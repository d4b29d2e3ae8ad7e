"""How much of a scored set a model has met in training: the same recordings, or their sentences."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from p2a_plugin.core.records import UNLABELLED, Utterance
from p2a_plugin.corpora.sentences import sentence_keys
from p2a_plugin.formats.audio import Audio, Excerpt, audio_digest
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.kaldi import read_optional_table
from p2a_plugin.phonetics.timed_phones import is_silence

# A data folder's table of the sentences that its corpus names.
SENTENCE_TABLE = "sentences"


@dataclass(frozen=True)
class Overlap:
    """Numbers of scored utterances. Those that share their content share their sentence too."""

    content: int
    # None if the sentence of a training utterance or a scored one is unknown.
    sentence: int | None


def count_overlap(
    training: Sequence[DataFolder], scored: DataFolder, elsewhere: Collection[str] = ()
) -> Overlap:
    """Count the scored utterances whose positions or audio file, or sentence, training has.

    `elsewhere` holds the `utterance_keys` of what a packed model has learnt.
    """
    learnt = {content_key(utterance) for data in training for utterance in data.utterances}
    learnt.update(elsewhere)
    heard = _copied_audio(training, scored)
    copies = np.array([content_key(utterance) in learnt for utterance in scored.utterances])
    copies |= [utterance.name in heard for utterance in scored.utterances]
    folders, count = [*training, scored], len(scored.utterances)
    tables = [read_optional_table(data.path / SENTENCE_TABLE) for data in folders]
    given = [
        table.get(utterance.name)
        for data, table in zip(folders, tables, strict=True)
        for utterance in data.utterances
    ]
    spoken = [reading(utterance) for data in folders for utterance in data.utterances]
    readings = list(filter(None, given if all(given) else spoken))
    if len(readings) < len(spoken):
        return Overlap(int(copies.sum()), None)
    keys = sentence_keys(readings)
    repeats = np.isin(keys[-count:], keys[:-count])
    repeats |= [sentence_key(utterance) in learnt for utterance in scored.utterances]
    return Overlap(int(copies.sum()), int((copies | repeats).sum()))


def utterance_keys(data: DataFolder) -> set[str]:
    """Return the hashes of each utterance's positions and of its sentence."""
    sentences = filter(None, map(sentence_key, data.utterances))
    return {*map(content_key, data.utterances), *sentences}


def content_key(utterance: Utterance) -> str:
    """Hash the untrimmed positions, whatever the id, the labels and the order of the channels."""
    # Adding 0 turns -0.0 into 0.0.
    values = np.nan_to_num(utterance.ema, nan=np.inf).astype("<f4") + 0
    return _short_hash(np.sort(values, axis=1).tobytes())


def sentence_key(utterance: Utterance) -> str | None:
    """Hash the spoken phones, whatever their timing and pauses. None without labels."""
    phones = reading(utterance)
    return _short_hash(phones.encode()) if phones else None


def reading(utterance: Utterance) -> str | None:
    """Return the spoken phones between spaces, as `sentence_keys` takes them."""
    phones = [phone for phone in utterance.labels.phones if not is_silence(phone)]
    return None if UNLABELLED in phones else " ".join(phones)


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _copied_audio(training: Sequence[DataFolder], scored: DataFolder) -> set[str]:
    """Return the scored ids whose audio training has too. Only files of one size are read."""

    def files(data: DataFolder) -> list[tuple[str, Audio, int]]:
        table, found = data.audio(), []
        for name in (utterance.name for utterance in data.utterances if utterance.name in table):
            audio = table[name]
            if (path := audio.path if isinstance(audio, Excerpt) else Path(str(audio))).is_file():
                found.append((name, audio, path.stat().st_size))
        return found

    ours, theirs = files(scored), [file for data in training for file in files(data)]
    sizes = ({size for *_, size in ours} & {size for *_, size in theirs}) - {0}
    heard = {audio_digest(audio) for _, audio, size in theirs if size in sizes}
    return {name for name, audio, size in ours if size in sizes and audio_digest(audio) in heard}
