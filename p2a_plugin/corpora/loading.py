"""Stage 1's reading of every recording, in parallel, with each fault kept as a message."""

import logging
import signal
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError, describe, first_few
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
)
from p2a_plugin.core.threads import cores
from p2a_plugin.corpora.clock import on_own_clock
from p2a_plugin.corpora.corpus import Corpus, Recording, Unusable
from p2a_plugin.corpora.dead_coils import without_frozen_samples
from p2a_plugin.corpora.resample import resample
from p2a_plugin.formats.audio import (
    Excerpt,
    audio_digest,
    audio_seconds,
    check_audio_covers,
    write_audio,
)
from p2a_plugin.formats.data_folder import check_corpus_lsf
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.labels import Transcript
from p2a_plugin.formats.matlab import read_mview
from p2a_plugin.formats.table import is_position
from p2a_plugin.phonetics.timed_phones import is_silence, speech_span, to_frames, trim_silence

log = logging.getLogger(__name__)

_CHUNK = 16
# A speaker with a larger share of unusable recordings is being read wrongly.
_MOST_SKIPPED = 0.2
# Labels this many times as long as their EMA are in another unit, or of another recording.
_LONGEST_LABELS = 10
# A longer phone is an aligner's failure or a slip, and would outweigh many sentences.
_LONGEST_PHONE: Seconds = 20
# Phones that start this long before a sentence's first position are on another clock.
_EARLIEST_PHONE: Seconds = -0.1


@dataclass(frozen=True)
class Loaded:
    recording: Recording
    utterance: Utterance
    channels: tuple[str, ...]
    other_columns: frozenset[str]
    audio: Path | Excerpt | None
    # Why the audio cannot be used. Only a model from speech minds.
    audio_fault: str | None
    # The spoken phones, and where they and the labels end. None without labels.
    phones: str | None
    label_ends: tuple[Seconds, Seconds] | None
    lsf_width: int
    # Of the audio file, if it is usable.
    audio_digest: str | None
    # The coils that stuck or lay at (0, 0), and have drop-outs there.
    frozen_coils: set[str]
    notes: tuple[str, ...]

    def ordered(self, channels: tuple[str, ...]) -> Utterance:
        """Return the utterance with these channels, which are NaN where the recording has none."""
        if self.channels == channels:
            return self.utterance
        own = dict(zip(self.channels, self.utterance.ema.T, strict=True))
        absent = np.full(len(self.utterance.ema), np.nan, np.float32)
        ema = np.column_stack([own.get(channel, absent) for channel in channels])
        return replace(self.utterance, ema=ema)


def all_channels(loaded: Sequence[Loaded]) -> tuple[str, ...]:
    """Return every channel that any recording has, in the order in which they first appear."""
    return tuple(dict.fromkeys(channel for take in loaded for channel in take.channels))


type _Outcome = Loaded | Unusable | list[str]


def load_all(
    corpus: Corpus,
    recordings: Sequence[Recording],
    audio_dir: Path,
    processes: int | None,
    measured: bool = True,
) -> tuple[list[Loaded], list[str]]:
    """Return what could be read, and the faults of the rest.

    Audio that is part of another file goes to `audio_dir`. Predictions are not `measured`: they
    have no labels, and may stand still.
    """
    labels = corpus.read_labels if measured else None
    load = partial(_load_or_explain, corpus.read_ema, labels, corpus.read_span, audio_dir)
    outcomes = list(progress(_outcomes(load, recordings, processes), "reading", len(recordings)))
    faults = [fault for outcome in outcomes if isinstance(outcome, list) for fault in outcome]
    faults += _skipping_faults(recordings, outcomes)
    return [outcome for outcome in outcomes if isinstance(outcome, Loaded)], faults


def _skipping_faults(
    recordings: Sequence[Recording], outcomes: Sequence[_Outcome]
) -> Iterator[str]:
    """Name the unusable recordings in a warning, and yield a fault for a speaker with too many."""
    skipped, totals = defaultdict(list), Counter(recording.speaker for recording in recordings)
    for recording, outcome in zip(recordings, outcomes, strict=True):
        if isinstance(outcome, Unusable):
            skipped[recording.speaker].append(str(outcome))
    for speaker, causes in skipped.items():
        count = f"{len(causes)} of {speaker}'s {totals[speaker]} recordings"
        if len(causes) > max(1, _MOST_SKIPPED * totals[speaker]):
            yield f"{causes[0]}. {count} are unusable, so the corpus is not as it is described."
        else:
            log.warning("Skipped %s: %s.", count, first_few(causes, 3, "; "))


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
    read_labels: Callable[[Recording], list[Segment] | None] | None,
    read_span: Callable[[Recording], tuple[Seconds, Seconds] | None],
    audio_dir: Path,
    recording: Recording,
) -> _Outcome:
    faults: list[str] = []

    def attempt[T](step: Callable[[], T]) -> T | None:
        try:
            return step()
        except Unusable:
            raise
        except (UserError, OSError) as error:
            faults.append(describe(error))
        return None

    try:
        track = attempt(lambda: read_ema(recording))
        segments = attempt(lambda: _timed_labels(read_labels, recording)) if read_labels else None
    except Unusable as error:
        return error
    if track is None:
        return faults
    measured = bool(read_labels)
    loaded = attempt(
        lambda: _load(recording, track, segments, read_span(recording), audio_dir, measured)
    )
    return faults if loaded is None or faults else loaded


def _timed_labels(
    read: Callable[[Recording], list[Segment] | None], recording: Recording
) -> list[Segment] | None:
    try:
        return read(recording)
    except Transcript:
        return None


def _positions(track: Track) -> Track:
    positions = track.select([name for name in track.channels if is_position(name)])
    if not positions.channels:
        raise UserError(f"{track.source}: no channel is named <coil>_x or <coil>_y.")
    values = np.where(np.isfinite(positions.values), positions.values, np.nan)
    if (np.abs(values) > FARTHEST_MM).any():
        raise UserError(
            f"{track.source}: a position of {np.nanmax(np.abs(values)):.6g} cannot be in mm. "
            "Check the unit, and mark drop-outs as NaN."
        )
    return replace(positions, values=values)


def _load(
    recording: Recording,
    track: Track,
    segments: list[Segment] | None,
    span: tuple[Seconds, Seconds] | None,
    audio_dir: Path,
    measured: bool,
) -> Loaded:
    positions, frozen, start, width = _positions(track), set[str](), 0.0, 0
    if measured:
        # Before resampling, whose filter would spread a leap over the frames around it.
        positions, frozen = without_frozen_samples(positions)
    excerpt = audio_dir / f"{recording.name}.wav"
    audio = recording.audio or _extract_audio(recording, excerpt)
    if recording.lsf:
        # Beside a corpus's own LSFs the rows are frames already, whatever their times say.
        ema, features = positions.values.astype(np.float32), read_est(recording.lsf).values
        check_corpus_lsf(features, len(ema), recording.lsf)
        width = features.shape[1]
    else:
        start, positions, segments, audio = on_own_clock(positions, segments, audio, excerpt)
        ema = resample(positions)
    if np.isnan(ema).all():
        cause = ", since no coil moves" if frozen else ""
        raise UserError(f"{track.source}: no positions{cause}.")
    labels = to_frames(segments, len(ema)) if segments else TimedPhones.unlabelled(len(ema))
    utterance = Utterance(recording.name, ema, labels, recording.speaker, start)
    spoken = [segment for segment in segments or () if not is_silence(segment.phone)]
    if segments:
        _check_labels(utterance, spoken, track.source, recording.labels or recording.ema)
    sound = Excerpt(audio, *span) if audio and span else audio
    fault = None if recording.lsf else _audio_fault(recording, sound, speech_span(labels)[1].stop)
    return Loaded(
        recording=recording,
        utterance=utterance,
        channels=positions.channels,
        other_columns=frozenset(track.channels) - set(positions.channels),
        audio=sound,
        audio_fault=fault,
        phones=" ".join(segment.phone for segment in spoken) if segments else None,
        label_ends=(spoken[-1].end, segments[-1].end) if segments else None,
        lsf_width=width,
        audio_digest=audio_digest(sound) if sound and not fault else None,
        frozen_coils=frozen,
        notes=track.notes,
    )


def _check_labels(utterance: Utterance, spoken: list[Segment], ema: Path, labels: Path) -> None:
    """Messages give times on the EMA file's own clock."""
    if not spoken:
        raise UserError(f"{labels}: nothing but silence.")
    zero, length = utterance.start, len(utterance.ema) / FRAME_RATE
    start, end = spoken[0].start, spoken[-1].end
    if np.isnan(trim_silence(utterance).ema).all():
        raise UserError(
            f"{ema}: no positions from {zero + start:g} s to {zero + end:g} s, "
            f"where {labels.name} has its phones."
        )
    if zero and start < _EARLIEST_PHONE:
        raise UserError(
            f"{labels}: its phones start at {zero + start:g} s, but {ema.name} only at {zero:g} s. "
            "Put both on one clock."
        )
    if end > _LONGEST_LABELS * length:
        raise UserError(
            f"{labels}: its phones go on to {zero + end:g} s, but {ema.name} ends at "
            f"{zero + length:g} s."
        )
    longest = max(spoken, key=lambda segment: segment.end - segment.start)
    if (duration := longest.end - longest.start) > _LONGEST_PHONE:
        raise UserError(
            f"{labels}: the phone {longest.phone} at {zero + longest.start:g} s lasts "
            f"{duration:g} s. Correct it, or exclude {utterance.name}."
        )


def _extract_audio(recording: Recording, path: Path) -> Path | None:
    mview = read_mview(recording.ema)
    if mview is None or mview.audio is None:
        return None
    write_audio(path, *mview.audio, recording.ema)
    return path


def _audio_fault(recording: Recording, audio: Path | Excerpt | None, frames: int) -> str | None:
    if audio is None and recording.audio:
        return (
            f"{recording.audio}: is neither as long as {recording.ema.name}, nor long enough to "
            "be on its clock, so the two cannot be put in step."
        )
    if audio is None:
        return f"{recording.ema}: no audio file for {recording.name}."
    try:
        check_audio_covers(audio, audio_seconds(audio), frames)
    except UserError as error:
        return str(error)
    return None
