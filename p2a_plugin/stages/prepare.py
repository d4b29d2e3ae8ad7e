"""Stage 1: a corpus as three Kaldi-style data folders, in mm at 200 Hz."""

import logging
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from p2a_plugin.corpora import CORPORA
from p2a_plugin.corpora.corpus import SETS, Corpus, CorpusOptions, Recording
from p2a_plugin.corpora.split import complete_split
from p2a_plugin.errors import UserError, first_few
from p2a_plugin.features.phones import is_silence, to_frames, trim_silence
from p2a_plugin.features.resample import resample
from p2a_plugin.features.speech import check_corpus_lsf
from p2a_plugin.formats.data_folder import AUDIO_TABLE, LSF_TABLE, DataFolder
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.kaldi import write_matrices, write_table
from p2a_plugin.formats.records import (
    FRAME_RATE,
    Seconds,
    Segment,
    TimedPhones,
    Track,
    Utterance,
    column_numbers,
)
from p2a_plugin.formats.table import is_position
from p2a_plugin.progress import progress
from p2a_plugin.stages.origin import Origin, signature
from p2a_plugin.stages.products import check_speech
from p2a_plugin.stages.recipe import Recipe

log = logging.getLogger(__name__)

_FARTHEST_MM = 1000
_LONGEST_SILENT_CUT: Seconds = 0.05
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class _Loaded:
    utterance: Utterance
    channels: tuple[str, ...]
    other_columns: frozenset[str]
    sentence: str
    speech_past_ema: Seconds
    lsf_width: int = 0


def run(recipe: Recipe) -> None:
    corpus = CORPORA[recipe.corpus](CorpusOptions(recipe.corpus_dir, recipe.tier))
    assert recipe.corpus_dir is not None  # every corpus has refused None by now
    for folder in (recipe.datadir / name for name in SETS):
        if any(folder.glob("[!.]*")) and Origin.read(folder) is None:
            raise UserError(
                f"{folder} holds files that stage 1 did not write. To use them, start at "
                "--stage 2; to prepare the corpus, give another --datadir."
            )
    # Signed before reading, so that a file saved meanwhile counts as changed.
    origin = Origin(
        recipe.corpus, str(recipe.corpus_dir.resolve()), corpus.simulated, signature(corpus)
    )
    loaded = _load_all(corpus, recipe.nj)
    channels, utterances = _common_channels(corpus, loaded)
    _check_lsf_widths(corpus, loaded)
    _warn_of_omissions(corpus, loaded)
    split = complete_split(corpus.lists, {name: each.sentence for name, each in loaded.items()})
    folders = [
        DataFolder(recipe.datadir / name, channels, tuple(utterances[each] for each in ids))
        for name, ids in split.items()
    ]
    for data in folders:
        check_speech(data)
    _write(folders, corpus, origin)
    for data in folders:
        minutes = sum(len(each.ema) for each in data.utterances) / FRAME_RATE / 60
        drawn = "" if data.path.name in corpus.lists else ", drawn by sentence"
        kind = "simulated utterances" if corpus.simulated else "utterances"
        log.info("%s: %d %s, %.1f min%s", data.path, len(data.utterances), kind, minutes, drawn)


def _load_all(corpus: Corpus, processes: int | None) -> dict[str, _Loaded]:
    load = partial(_load_or_explain, corpus.read_ema, corpus.read_labels)
    # Ctrl-C is the parent's to report.
    ignore_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    with ProcessPoolExecutor(processes, initializer=ignore_ctrl_c) as pool:
        results = pool.map(load, corpus.recordings.values(), chunksize=16)
        outcomes = list(progress(results, "reading", len(corpus.recordings)))
    if problems := [each for each in outcomes if isinstance(each, str)]:
        if len(problems) > 1:
            problems.insert(0, f"{len(problems)} recordings cannot be used, among them:")
        raise UserError("\n".join(problems[: _PROBLEMS_SHOWN + 1]))
    return {each.utterance.name: each for each in outcomes if isinstance(each, _Loaded)}


def _load_or_explain(
    read_ema: Callable[[Path], Track],
    read_labels: Callable[[Path], list[Segment]],
    recording: Recording,
) -> _Loaded | str:
    try:
        track = read_ema(recording.ema)
        if recording.lsf:
            return _load_beside_lsf(recording.name, track, recording.lsf)
        assert recording.labels is not None  # every corpus has one or the other
        return _load(recording.name, track, read_labels(recording.labels), recording.labels)
    except (UserError, OSError) as error:
        return str(error)


def _load_beside_lsf(name: str, track: Track, lsf: Path) -> _Loaded:
    """The rows are frames already, whatever their time column says."""
    ema = np.where(np.isfinite(track.values), track.values, np.nan).astype(np.float32)
    _check_unit(ema, track.source)
    features = read_est(lsf).values
    check_corpus_lsf(features, len(ema), lsf)
    utterance = Utterance(name, ema, TimedPhones.unlabelled(len(ema)))
    return _Loaded(utterance, track.channels, frozenset(), name, 0.0, features.shape[1])


def _check_unit(ema: np.ndarray, source: Path) -> None:
    if (np.abs(ema) > _FARTHEST_MM).any():
        raise UserError(
            f"{source}: a position of {np.nanmax(np.abs(ema)):.0f} cannot be in mm. "
            "Check the unit, and mark drop-outs as NaN."
        )


def _load(name: str, track: Track, segments: list[Segment], labels: Path) -> _Loaded:
    channels = tuple(filter(is_position, track.channels))
    if not channels:
        raise UserError(f"{track.source}: no channel is named <coil>_x or <coil>_y.")
    ema = resample(track.select(channels))
    _check_unit(ema, track.source)
    spoken = [each for each in segments if not is_silence(each.phone)]
    if not spoken:
        raise UserError(f"{labels}: nothing but silence.")
    utterance = Utterance(name, ema, to_frames(segments, len(ema)))
    if np.isnan(trim_silence(utterance).ema).all():
        raise UserError(
            f"{track.source}: no positions from {spoken[0].start:g} s to {spoken[-1].end:g} s, "
            f"where {labels.name} has its phones."
        )
    return _Loaded(
        utterance,
        channels,
        frozenset(track.channels) - set(channels),
        " ".join(each.phone for each in spoken),
        spoken[-1].end - len(ema) / FRAME_RATE,
    )


def _common_channels(
    corpus: Corpus, loaded: dict[str, _Loaded]
) -> tuple[tuple[str, ...], dict[str, Utterance]]:
    """Every channel that any file has, and the utterances with their columns in that order."""
    channels = tuple(dict.fromkeys(name for each in loaded.values() for name in each.channels))
    utterances = {}
    for name, each in loaded.items():
        columns = column_numbers(each.channels, channels, corpus.recordings[name].ema)
        utterances[name] = replace(each.utterance, ema=each.utterance.ema[:, columns])
    return channels, utterances


def _check_lsf_widths(corpus: Corpus, loaded: dict[str, _Loaded]) -> None:
    files = {each.lsf_width: corpus.recordings[name].lsf for name, each in loaded.items()}
    if len(files) > 1:
        widths = ", ".join(f"{width} in {path}" for width, path in files.items())
        raise UserError(f"The LSF files differ in their values a frame: {widths}.")


def _warn_of_omissions(corpus: Corpus, loaded: dict[str, _Loaded]) -> None:
    if corpus.unused:
        log.warning("In no list, so left out: %s.", first_few(corpus.unused))
    if columns := sorted(set().union(*(each.other_columns for each in loaded.values()))):
        log.warning("Only <coil>_x (back) and <coil>_y (up) are used, not %s.", first_few(columns))
    if cut := [name for name, each in loaded.items() if each.speech_past_ema > _LONGEST_SILENT_CUT]:
        log.warning("Phones run on after the EMA ends, and are cut, in %s.", first_few(cut))


def _write(folders: Sequence[DataFolder], corpus: Corpus, origin: Origin) -> None:
    # Until the last set is whole none counts, so old and new sets are never used together.
    for data in folders:
        replace(origin, signature=None).write(data.path)
    for data in folders:
        data.write()
        names = [each.name for each in data.utterances]
        audio = {name: corpus.recordings[name].audio for name in names}
        write_table(
            data.path / AUDIO_TABLE, {n: path.absolute() for n, path in audio.items() if path}
        )
        _write_lsf(data.path / LSF_TABLE, [corpus.recordings[name] for name in names])
        write_table(data.path / "utt2spk", dict.fromkeys(names, corpus.speaker))
        write_table(data.path / "spk2utt", {corpus.speaker: " ".join(names)})
    for data in folders:
        origin.write(data.path)


def _write_lsf(scp: Path, recordings: Sequence[Recording]) -> None:
    # Read again one at a time: with their context windows, an hour's take over a gigabyte.
    if files := {each.name: each.lsf for each in recordings if each.lsf}:
        write_matrices(scp, ((name, read_est(path).values) for name, path in files.items()))
    else:
        scp.unlink(missing_ok=True)
        scp.with_suffix(".ark").unlink(missing_ok=True)
