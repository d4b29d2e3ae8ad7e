"""Sentences that were cut from a long recording, and whose positions keep its clock."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Seconds, Segment, Track
from p2a_plugin.formats.audio import audio_seconds, open_audio, write_audio

# Positions that start later than this are never padded back to 0 s.
_LONGEST_PADDING: Seconds = 1.0
# Streams that were cut out together differ in length by less than this.
_SAME_LENGTH: Seconds = 0.05
# Audio of the whole recording may end this long before its last positions do.
_EARLIEST_END: Seconds = 0.25


def starts_with_ema(end: Seconds, ema_start: Seconds, ema_length: Seconds) -> bool:
    """Whether a stream that ends at `end` counts from the EMA's first sample, not from its 0 s."""
    return ema_start > 2 * _SAME_LENGTH and abs(end - ema_length) < _SAME_LENGTH


def on_own_clock(
    track: Track, segments: list[Segment] | None, audio: Path | None, excerpt: Path
) -> tuple[Seconds, Track, list[Segment] | None, Path | None]:
    """Return where the utterance starts on the EMA file's clock, and its streams from there on.

    Audio of the whole recording is cut, and written to `excerpt`.
    """
    if len(track.times) < 2:
        return 0.0, track, segments, audio
    start, length = float(track.times[0] + track.delay), float(track.times[-1] - track.times[0])
    if not start > 2 * _SAME_LENGTH:
        return 0.0, track, segments, audio
    try:
        audio_end = audio_seconds(audio) if audio else 0.0
    except UserError:
        audio_end = 0.0  # only a model from speech minds, and its own check reports it
    own_audio = starts_with_ema(audio_end, start, length)
    own_labels = segments and starts_with_ema(segments[-1].end, start, length)
    if start <= _LONGEST_PADDING and not (own_audio or own_labels):
        return 0.0, track, segments, audio
    if segments and not own_labels:
        segments = [Segment(old.start - start, old.end - start, old.phone) for old in segments]
    if audio and audio_end and not own_audio:
        # Audio that fits neither clock cannot be put in step, and counts as missing.
        on_clock = audio_end > start + max(length - _EARLIEST_END, length / 2)
        audio = _cut(audio, start, length, excerpt) if on_clock else None
    return start, replace(track, times=track.times - start), segments, audio


def _cut(audio: Path, start: Seconds, length: Seconds, excerpt: Path) -> Path:
    with open_audio(audio) as file:
        rate = file.samplerate
        file.seek(round(start * rate))
        samples: np.ndarray = file.read(round(length * rate) + 1, "float32")
    write_audio(excerpt, samples, rate, audio)
    return excerpt
