"""Compressed audio and the sound of videos, decoded by PyAV onto the file's own clock."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.ownership import is_ours
from p2a_plugin.core.records import LONGEST_UTTERANCE, Seconds

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

COMPRESSED_SUFFIXES = ".m4a", ".opus", ".ogg", ".mp3", ".webm", ".mp4", ".mov", ".mkv"
# FFmpeg goes by a file's content, and a playlist would make it open other files or the network.
_THIS_FILE_ONLY = {"format_whitelist": "mp3,aac,mov,ogg,matroska", "protocol_whitelist": "none"}
# The delays in samples of FFmpeg's AAC encoder and of LAME, for files that declare none.
_USUAL_DELAYS = {"aac": 1024, "mp3": 1105}
# Timestamps that stray less than this are only rounded or jittery.
_JITTER: Seconds = 0.01
# More sound than this is missing only from a damaged file.
_LONGEST_GAP: Seconds = 0.1
# In samples. A declared length may count a codec's padding, and Vorbis is stamped by the block.
_MOST_PADDING, _VORBIS_BLOCK = 2304, 2048
_OGG_HEADER_BYTES, _LARGEST_OGG_PAGE = 27, 65_307


def is_compressed(path: Path) -> bool:
    """Return whether the suffix is that of compressed audio or of a video."""
    return path.suffix.lower() in COMPRESSED_SUFFIXES


def is_our_film(path: Path) -> bool:
    """Return whether p2a wrote this as an animation, whose sound may be slowed down or absent."""
    return is_compressed(path) and is_ours(path)


def decode(path: Path, rate: int) -> Iterator[np.ndarray]:
    """Yield the whole sound as blocks of float32 [samples, channels] at `rate` Hz."""
    import av

    with path.open("rb") as stream:
        if _is_cut_ogg(stream):
            raise UserError(f"{path}: its last page is not whole. The file is cut short.")
        stream.seek(0)
        try:
            with av.open(stream, "r", container_options=_THIS_FILE_ONLY) as container:
                yield from _Sound(container, path).blocks(rate)
        except (av.FFmpegError, OSError):
            raise UserError(
                f"{path}: cannot be read as audio. The file is cut short, damaged, or no "
                f"{path.suffix[1:].upper()} recording."
            ) from None


def _is_cut_ogg(stream: IO[bytes]) -> bool:
    """Return whether this is an Ogg file that ends inside a page. Ogg declares no length."""
    if stream.read(4) != b"OggS":
        return False
    stream.seek(max(stream.seek(0, io.SEEK_END) - _LARGEST_OGG_PAGE, 0))
    tail = stream.read()
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _OGG_HEADER_BYTES:
        return True
    body_start = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    return len(page) < body_start + sum(page[_OGG_HEADER_BYTES:body_start])


def _seconds(ticks: int | None, timed: Any) -> Seconds:
    """Convert from the time base of a stream or packet. An unknown time counts as 0."""
    return float(ticks * timed.time_base) if ticks else 0.0


class _Sound:
    """The default sound track of an open file, which can be read once."""

    def __init__(self, container: "InputContainer", path: Path) -> None:
        from av.stream import Disposition

        if not (tracks := container.streams.audio):
            raise UserError(f"{path}: has no sound.")
        defaults = (track for track in tracks if track.disposition & Disposition.default)
        self.track: AudioStream = next(defaults, tracks[0])
        if self.track.codec_context is None:
            raise UserError(f"{path}: its sound is in an unknown codec.")
        self.container, self.path = container, path
        self.codec = self.track.codec_context.codec.canonical_name
        self.picture_starts = [
            _seconds(video.start_time, video)
            for video in container.streams.video
            if not video.disposition & Disposition.attached_pic
        ]
        # Reading finds these: the sound's first timestamp, and where the last packet ends.
        self.first_stamp: int | None = None
        self.packets_end: Seconds = 0.0

    def blocks(self, new_rate: int) -> Iterator[np.ndarray]:
        """Yield float32 [samples, channels], from the start of the picture or else the sound."""
        import av
        import soxr

        frames = self._frames()
        if (frame := next(frames, None)) is None:
            raise UserError(f"{self.path}: no samples.")
        form = rate, channels, _ = frame.sample_rate, len(frame.layout.channels), frame.format.name
        # The decoder drops a delay that the file declares, and its first frame then starts later.
        delay = _USUAL_DELAYS.get(self.codec, 0) if frame.pts == self.first_stamp else 0
        sound_start = _seconds(frame.pts, self.track)
        origin = min([sound_start + delay / rate, *self.picture_starts])
        declared_end = self._declared_end(declares_delay=not delay)
        self._check_length(max(sound_start, declared_end) - origin)

        to_floats = av.AudioResampler("flt")
        resampler = soxr.ResampleStream(rate, new_rate, channels)
        jitter = _VORBIS_BLOCK if self.codec == "vorbis" else _JITTER * rate
        # Both count samples from the origin: where this frame belongs, and how many were yielded.
        position, written = round((sound_start - origin) * rate), 0
        while frame is not None:
            if (frame.sample_rate, len(frame.layout.channels), frame.format.name) != form:
                raise UserError(
                    f"{self.path}: its rate or channels change at {written / rate:.2f} s. "
                    "The file is damaged, or joined from several."
                )
            if frame.pts is not None:
                jump = round((_seconds(frame.pts, self.track) - origin) * rate) - position
                if abs(jump) > max(_LONGEST_GAP * rate, jitter):
                    raise UserError(
                        f"{self.path}: its sound jumps by {jump / rate:.2f} s at "
                        f"{written / rate:.2f} s. The file is damaged, or has a gap."
                    )
                position += jump if abs(jump) > jitter else 0
            while written < position:
                silence = np.zeros((min(position - written, rate), channels), np.float32)
                written += len(silence)
                yield resampler.resample_chunk(silence)
            for floats in to_floats.resample(frame):
                samples = floats.to_ndarray().reshape(-1, channels)[written - position :]
                position, written = position + floats.samples, written + len(samples)
                yield resampler.resample_chunk(samples)
            self._check_length(written / rate)
            frame = next(frames, None)
        yield resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True)

        end = self.packets_end if self._is_matroska else origin + written / rate
        if declared_end - end > max(_LONGEST_GAP, _MOST_PADDING / rate):
            raise UserError(
                f"{self.path}: ends at {end - origin:.2f} s, but its header says "
                f"{declared_end - origin:.2f} s. The file is cut short or damaged."
            )

    def _frames(self) -> Iterator["AudioFrame"]:
        for packet in self.container.demux():
            if packet.pts is not None:
                end = _seconds(packet.pts + (packet.duration or 0), packet)
                self.packets_end = max(self.packets_end, end)
            if packet.stream is self.track:
                if self.first_stamp is None:
                    self.first_stamp = packet.pts
                yield from self.track.decode(packet)

    @property
    def _is_matroska(self) -> bool:
        return "matroska" in self.container.format.name

    def _declared_end(self, declares_delay: bool) -> Seconds:
        """Return where the header says that the sound ends, or in Matroska the file, or else 0."""
        if self._is_matroska:
            return (self.container.duration or 0) / 1e6
        # FFmpeg guesses the length of a bare stream from its first bit rate.
        if self.container.format.name in ("mp3", "aac") and not declares_delay:
            return 0.0
        return _seconds(self.track.duration, self.track)

    def _check_length(self, length: Seconds) -> None:
        if length > LONGEST_UTTERANCE + _LONGEST_GAP:
            raise UserError(f"{self.path}: longer than {LONGEST_UTTERANCE:g} seconds.")
