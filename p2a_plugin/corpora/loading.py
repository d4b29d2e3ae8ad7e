"""Stage 1's reading of every recording, in parallel, with each fault kept as a message."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError, describe
from p2a_plugin.core.processes import exit_with_parent
from p2a_plugin.core.progress import progress
from p2a_plugin.core.records import (
    FARTHEST_MM,
    FRAME_RATE,
    Seconds,
    Segment,
    TimedPhones,
    Track,
    Utterance,
    column_numbers,
)
from p2a_plugin.core.threads import cores
from p2a_plugin.corpora.corpus import Corpus, Recording
from p2a_plugin.corpora.resample import resample
from p2a_plugin.formats.audio import audio_seconds, check_audio_covers, write_audio
from p2a_plugin.formats.data_folder import check_corpus_lsf
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.matlab import read_mview
from p2a_plugin.formats.table import is_position
from p2a_plugin.phonetics.timed_phones import is_silence, speech_span, to_frames, trim_silence

_CHUNK = 16
# Labels this many times as long as their EMA are in another unit, or of another recording.
_LONGEST_LABELS = 10


@dataclass(frozen=True)
class Loaded:
    recording: Recording
    utterance: Utterance
    channels: tuple[str, ...]
    other_columns: frozenset[str]
    audio: Path | None
    # Why the audio cannot be used. Only a model from speech minds.
    audio_fault: str | None
    # The spoken phones, and where they and the labels end. None without labels.
    phones: str | None
    label_ends: tuple[Seconds, Seconds] | None
    lsf_width: int

    def ordered(self, channels: tuple[str, ...]) -> Utterance:
        if self.channels == channels:
            return self.utterance
        columns = column_numbers(self.channels, channels, self.recording.ema)
        return replace(self.utterance, ema=self.utterance.ema[:, columns])


type _Outcome = Loaded | list[str]


def load_all(
    corpus: Corpus, recordings: Sequence[Recording], audio_dir: Path, processes: int | None
) -> tuple[list[Loaded], list[str]]:
    """What could be read, and the faults of the rest. Audio inside a file goes to `audio_dir`."""
    load = partial(_load_or_explain, corpus.read_ema, corpus.read_labels, audio_dir)
    outcomes = list(progress(_outcomes(load, recordings, processes), "reading", len(recordings)))
    faults = [fault for each in outcomes if isinstance(each, list) for fault in each]
    return [each for each in outcomes if isinstance(each, Loaded)], faults


def _outcomes(
    load: Callable[[Recording], _Outcome], recordings: Sequence[Recording], processes: int | None
) -> Iterator[_Outcome]:
    """A damaged file can crash a compiled reader, such as scipy's. That is a fault of the file."""
    done, chunk = 0, _CHUNK
    while done < len(recordings):
        try:
            with ProcessPoolExecutor(processes or cores(), initializer=_start_worker) as pool:
                for outcome in pool.map(load, recordings[done:], chunksize=chunk):
                    done += 1
                    yield outcome
        except BrokenProcessPool:
            # Only one file at a time shows which it was.
            if chunk == 1:
                yield [f"{recordings[done].ema}: reading it crashed. It is damaged, or too large."]
                done += 1
            processes = chunk = 1


def _start_worker() -> None:
    # Ctrl-C is the parent's to report.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent()


def _load_or_explain(
    read_ema: Callable[[Recording], Track],
    read_labels: Callable[[Recording], list[Segment] | None],
    audio_dir: Path,
    recording: Recording,
) -> _Outcome:
    faults: list[str] = []

    def attempt[T](step: Callable[[], T]) -> T | None:
        try:
            return step()
        except (UserError, OSError) as error:
            faults.append(describe(error))
        return None

    framed = attempt(lambda: _frames(read_ema(recording), recording))
    segments = attempt(lambda: read_labels(recording))
    if framed is None or faults:
        return faults
    return attempt(lambda: _load(recording, *framed, segments, audio_dir)) or faults


def _frames(track: Track, recording: Recording) -> tuple[Track, np.ndarray]:
    positions = track.select([name for name in track.channels if is_position(name)])
    if not positions.channels:
        raise UserError(f"{track.source}: no channel is named <coil>_x or <coil>_y.")
    values = np.where(np.isfinite(positions.values), positions.values, np.nan)
    if (np.abs(values) > FARTHEST_MM).any():
        raise UserError(
            f"{track.source}: a position of {np.nanmax(np.abs(values)):.6g} cannot be in mm. "
            "Check the unit, and mark drop-outs as NaN."
        )
    # Beside a corpus's own LSFs the rows are frames already, whatever their times say.
    return track, values.astype(np.float32) if recording.lsf else resample(positions)


def _load(
    recording: Recording,
    track: Track,
    ema: np.ndarray,
    segments: list[Segment] | None,
    audio_dir: Path,
) -> Loaded:
    labels = to_frames(segments, len(ema)) if segments else TimedPhones.unlabelled(len(ema))
    utterance = Utterance(recording.name, ema, labels, recording.speaker)
    spoken = [each for each in segments or () if not is_silence(each.phone)]
    if segments:
        _check_labels(utterance, spoken, track.source, recording.labels or recording.ema)
    elif np.isnan(ema).all():
        raise UserError(f"{track.source}: no positions.")
    width = 0
    if recording.lsf:
        features = read_est(recording.lsf).values
        check_corpus_lsf(features, len(ema), recording.lsf)
        width = features.shape[1]
    audio = recording.audio or _extract_audio(recording, audio_dir)
    channels = tuple(filter(is_position, track.channels))
    return Loaded(
        recording,
        utterance,
        channels,
        frozenset(track.channels) - set(channels),
        audio,
        None if recording.lsf else _audio_fault(recording, audio, speech_span(labels)[1].stop),
        " ".join(each.phone for each in spoken) if segments else None,
        (spoken[-1].end, segments[-1].end) if segments else None,
        width,
    )


def _check_labels(utterance: Utterance, spoken: list[Segment], ema: Path, labels: Path) -> None:
    if not spoken:
        raise UserError(f"{labels}: nothing but silence.")
    start, end, length = spoken[0].start, spoken[-1].end, len(utterance.ema) / FRAME_RATE
    if np.isnan(trim_silence(utterance).ema).all():
        raise UserError(
            f"{ema}: no positions from {start:g} s to {end:g} s, "
            f"where {labels.name} has its phones."
        )
    if end > _LONGEST_LABELS * length:
        raise UserError(
            f"{labels}: its phones go on to {end:g} s, but {ema.name} has only {length:g} s."
        )


def _extract_audio(recording: Recording, audio_dir: Path) -> Path | None:
    mview = read_mview(recording.ema)
    if mview is None or mview.audio is None:
        return None
    write_audio(path := audio_dir / f"{recording.name}.wav", *mview.audio, recording.ema)
    return path


def _audio_fault(recording: Recording, audio: Path | None, frames: int) -> str | None:
    if audio is None:
        return f"{recording.ema}: no audio file for {recording.name}."
    try:
        check_audio_covers(audio, audio_seconds(audio), frames)
    except UserError as error:
        return str(error)
    return None
