"""A data folder, or a folder of recordings read as stage 1 reads it, without writing anything."""

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.corpora import folder
from p2a_plugin.corpora.corpus import CorpusOptions
from p2a_plugin.corpora.loading import load_all
from p2a_plugin.formats.data_folder import DataFolder


def read_any_folder(
    path: Path, ids: Sequence[str] | None, tier: str | None = None, with_labels: bool = True
) -> DataFolder:
    """Exactly the utterances in `ids`, or all."""
    if not path.is_dir():
        raise UserError(f"{path}: no such folder.")
    if not (path / "ema.scp").exists():
        return _recordings(path, ids, tier, with_labels)
    whole = DataFolder.read(path)
    by_name = {each.name: each for each in whole.utterances}
    data = replace(whole, utterances=tuple(by_name[n] for n in _present(ids, by_name, path)))
    # An earlier prediction in the other format must not pass for the latest.
    if twice := [each.name for each in data.utterances if (path / f"{each.name}.csv").exists()]:
        files = _recordings(path, twice[:1], tier, with_labels=False)
        ours = replace(data, utterances=(by_name[twice[0]],)).select(files.channels)
        mm, theirs = ours.utterances[0].ema, files.utterances[0].ema
        if mm.shape != theirs.shape or not np.allclose(mm, theirs, atol=0.01, equal_nan=True):
            raise UserError(f"{path}: ema.scp and {twice[0]}.csv differ. Keep only one of them.")
    return data


def _recordings(
    path: Path, ids: Sequence[str] | None, tier: str | None, with_labels: bool
) -> DataFolder:
    corpus = folder.find(CorpusOptions(path, tier=tier, may_write=False))
    if not with_labels:
        corpus = replace(corpus, read_labels=_no_labels)
    wanted = [n for n in _present(ids, corpus.recordings, path) if n not in corpus.known_bad]
    with tempfile.TemporaryDirectory() as scratch:
        loaded, faults = load_all(
            corpus, [corpus.recordings[n] for n in wanted], Path(scratch), None
        )
    if faults := [fault for name, fault in corpus.problems if name in wanted] + faults:
        raise UserError(first_few(faults, separator="\n"))
    if not loaded:
        raise UserError(f"{path}: no recordings are left.")
    channels = loaded[0].channels
    return DataFolder(path, channels, tuple(each.ordered(channels) for each in loaded))


def _no_labels(_recording: object) -> None:
    return None


def _present(ids: Sequence[str] | None, held: Collection[str], path: Path) -> Sequence[str]:
    if absent := [name for name in ids or () if name not in held]:
        raise UserError(f"{path} has no trajectory for {first_few(absent)}. --ids picks others.")
    return ids or list(held)
