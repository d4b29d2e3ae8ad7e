"""A data folder, or a folder of recordings read as stage 1 reads it, without writing anything."""

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.records import FRAME_RATE, TimedPhones, Track, Utterance
from p2a_plugin.corpora import folder
from p2a_plugin.corpora.clock import starts_with_ema
from p2a_plugin.corpora.corpus import CorpusOptions
from p2a_plugin.corpora.dead_coils import checked_positions
from p2a_plugin.corpora.loading import all_channels, load_all
from p2a_plugin.corpora.preparation import START_TABLE, combine
from p2a_plugin.corpora.resample import resample
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.kaldi import read_optional_table
from p2a_plugin.formats.labels import seconds
from p2a_plugin.phonetics.timed_phones import speech_span


def read_any_folder(
    path: Path, ids: Sequence[str] | None, tier: str | None = None, with_labels: bool = True
) -> DataFolder:
    """Read exactly the utterances in `ids`, or all.

    `with_labels` they are a reference, whose dead coils are drop-outs and whose mouth is checked.
    """
    if not path.is_dir():
        raise UserError(f"{path}: no such folder.")
    if not (path / "ema.scp").exists():
        return _recordings(path, ids, tier, with_labels)
    whole, starts = DataFolder.read(path), read_optional_table(path / START_TABLE)
    by_name = {
        utterance.name: replace(
            utterance, start=seconds(starts.get(utterance.name, "0"), str(path / START_TABLE))
        )
        for utterance in whole.utterances
    }
    data = replace(whole, utterances=tuple(by_name[name] for name in _present(ids, by_name, path)))
    # An earlier prediction in the other format must not pass for the latest.
    if twice := [
        utterance.name for utterance in data.utterances if (path / f"{utterance.name}.csv").exists()
    ]:
        files = _recordings(path, twice[:1], tier, measured=False)
        ours = replace(data, utterances=(by_name[twice[0]],)).select(files.channels)
        mm, theirs = ours.utterances[0].ema, files.utterances[0].ema
        if mm.shape != theirs.shape or not np.allclose(mm, theirs, atol=0.01, equal_nan=True):
            raise UserError(f"{path}: ema.scp and {twice[0]}.csv differ. Keep only one of them.")
    return checked_positions(data) if with_labels else data


def read_predictions(path: Path, reference: DataFolder) -> DataFolder:
    """Read the reference's ids from `path`, so that frame k of both is the same instant."""
    data = read_any_folder(
        path, [utterance.name for utterance in reference.utterances], with_labels=False
    )
    by_name = {utterance.name: utterance for utterance in data.utterances}
    moved = (
        _in_step(by_name[utterance.name], utterance, data) for utterance in reference.utterances
    )
    return replace(data, utterances=tuple(moved))


def _in_step(predicted: Utterance, reference: Utterance, data: DataFolder) -> Utterance:
    length, wanted = len(predicted.ema) / FRAME_RATE, len(reference.ema) / FRAME_RATE
    shift = reference.start - predicted.start
    if not shift or (not predicted.start and starts_with_ema(length, reference.start, wanted)):
        return predicted
    if not -wanted < shift < length - speech_span(reference.labels)[1].start / FRAME_RATE:
        raise UserError(
            f"{data.path}: {predicted.name} runs from {predicted.start:g} s for {length:g} s, but "
            f"its reference from {reference.start:g} s for {wanted:g} s. Use its clock."
        )
    times = np.arange(len(predicted.ema)) / FRAME_RATE - shift
    near = (times > -1) & (times < wanted + 1)
    ema = resample(Track(data.path, times[near], predicted.ema[near], data.channels))
    return replace(
        predicted, ema=ema, labels=TimedPhones.unlabelled(len(ema)), start=reference.start
    )


def _recordings(
    path: Path, ids: Sequence[str] | None, tier: str | None, measured: bool
) -> DataFolder:
    corpus = folder.find(CorpusOptions(path, tier=tier, may_write=False))
    wanted = [
        name for name in _present(ids, corpus.recordings, path) if name not in corpus.known_bad
    ]
    recordings = [corpus.recordings[name] for name in wanted]
    with tempfile.TemporaryDirectory() as scratch:
        loaded, faults = load_all(corpus, recordings, Path(scratch), None, measured)
    if faults := [fault for name, fault in corpus.problems if name in wanted] + faults:
        raise UserError(first_few(faults, separator="\n"))
    if not loaded:
        raise UserError(f"{path}: no recordings are left.")
    if not measured:
        channels = all_channels(loaded)
        return DataFolder(path, channels, tuple(take.ordered(channels) for take in loaded))
    data, faults = combine(loaded, path)
    if faults:
        raise UserError(first_few(faults, separator="\n"))
    return data


def _present(ids: Sequence[str] | None, held: Collection[str], path: Path) -> Sequence[str]:
    if absent := [name for name in ids or () if name not in held]:
        raise UserError(f"{path} has no trajectory for {first_few(absent)}. --ids picks others.")
    return ids or list(held)
