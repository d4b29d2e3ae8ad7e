"""Kaldi-style data folders: `ema.scp` and `channels`, with labels, audio and speakers if known."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.files import read_lines, write_text
from p2a_plugin.core.ownership import remove
from p2a_plugin.core.records import UNLABELLED, Seconds, TimedPhones, Utterance, column_numbers
from p2a_plugin.formats.audio import Audio, Excerpt, audio_seconds
from p2a_plugin.formats.kaldi import (
    moved_archives,
    read_matrices,
    read_optional_table,
    read_table,
    write_matrices,
    write_table,
)

FILES = ("ema.scp", "channels")
LABEL_FILES = ("text", "durations")
AUDIO_TABLE, LSF_TABLE, LABEL_ENDS_TABLE = "wav.scp", "lsf.scp", "label_ends"
SEGMENTS_TABLE, CONDITION_TABLE, SPEAKER_NAME_TABLE = "segments", "utt2condition", "spk2name"
PHONE_SET_FILE = "phone_set"
# The values a frame in a corpus's own LSFs, before any context window.
LSF_WIDTH = 41


@dataclass(frozen=True)
class DataFolder:
    path: Path
    channels: tuple[str, ...]
    utterances: tuple[Utterance, ...]
    # The name of the labels' phone set, if the corpus gives it.
    phone_set: str | None = None
    # The speaking condition of each utterance that has one, by id.
    conditions: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "DataFolder":
        channels, positions = read_positions(path)
        labels = _read_labels(path, {name: len(ema) for name, ema in positions.items()})
        speakers = _read_speakers(path)
        utterances = tuple(
            Utterance(name, ema, labels[name], speakers.get(name, ""))
            for name, ema in positions.items()
        )
        listed = read_optional_table(path / CONDITION_TABLE)
        conditions = {name: listed[name] for name in positions if listed.get(name)}
        data = cls(path, channels, utterances, _read_phone_set(path), conditions)
        data.audio()  # refuses commands, even for a model that needs no audio
        return data

    def audio(self) -> dict[str, Audio]:
        """Return each utterance's file, or its excerpt if the folder has a `segments` table."""
        scp, segments = self.path / AUDIO_TABLE, self.path / SEGMENTS_TABLE
        table, moves = read_optional_table(scp), self._moves()
        for name, location in table.items():
            if location.endswith("|") or location.startswith("|"):
                raise UserError(f"{scp}: {name} must name a file, not a command.")
        files = {name: _moved(Path(file), moves) for name, file in table.items() if file}
        if not segments.exists():
            return dict(files)
        excerpts: dict[str, Audio] = {}
        for name, row in read_table(segments).items():
            recording, start, end = _parse_segment(row, f"{segments}: {name}")
            if recording not in table:
                raise UserError(f"{segments}: {name} is cut from {recording}, which {scp} lacks.")
            if recording in files:
                excerpts[name] = Excerpt(files[recording], start, end)
        return excerpts

    def _moves(self) -> dict[Path, Path]:
        """Return where this folder and the `unpacked` beside it are now, by where they were."""
        scp, moves = self.path / "ema.scp", dict[Path, Path]()
        for old, new in moved_archives(scp.absolute()).items() if scp.exists() else ():
            was, now = Path(old).parent, new.parent
            moves |= {was: now, was.parent / "unpacked": now.parent / "unpacked"}
        return moves

    def label_ends(self) -> dict[str, tuple[Seconds, Seconds]]:
        """Return where each utterance's last phone and its labels ended before stage 1 cut them."""
        file = self.path / LABEL_ENDS_TABLE
        try:
            pairs = {
                name: map(float, text.split()) for name, text in read_optional_table(file).items()
            }
            return {name: (spoken, labelled) for name, (spoken, labelled) in pairs.items()}
        except ValueError:
            raise UserError(f"{file}: expected an id and two times on each line.") from None

    def write(self) -> None:
        """Write all but the audio tables. Kaldi accepts them if the utterances are sorted by id.

        Any other order is kept, since ESPnet reads the labels in step with the matrices.
        """
        text, durations, speakers, conditions = {}, {}, {}, {}
        for utterance in self.utterances:
            name = utterance.name
            text[name] = " ".join(utterance.labels.phones)
            durations[name] = " ".join(map(str, utterance.labels.durations))
            speakers[name] = utterance.speaker or "unknown"
            if name in self.conditions:
                conditions[name] = self.conditions[name]
        write_table(self.path / "text", text)
        write_table(self.path / "durations", durations)
        write_table(self.path / CONDITION_TABLE, conditions)
        _write_speakers(self.path, dict(sorted(speakers.items())))
        if self.phone_set:
            write_text(self.path / PHONE_SET_FILE, f"{self.phone_set}\n")
        else:
            remove(self.path / PHONE_SET_FILE)
        positions = {utterance.name: utterance.ema for utterance in self.utterances}
        write_positions(self.path, self.channels, positions)

    def write_audio(self, audio: Mapping[str, Audio]) -> None:
        """Write `wav.scp`, and `segments` if needed, for this folder's share of `audio`.

        Kaldi wants every id in these tables, so an utterance without audio gets an empty path.
        Without any audio there are no tables.
        """
        names = sorted(utterance.name for utterance in self.utterances)
        own = {name: audio.get(name) for name in names}
        is_cut = any(isinstance(source, Excerpt) for source in own.values())
        files, segments, recordings = {}, {}, dict[Path, str]()
        for name, source in own.items() if any(own.values()) else ():
            if source is None:
                files[name], segments[name] = "", f"{name} 0 1"
                continue
            part = Excerpt(source, 0) if isinstance(source, Path) else source
            assert isinstance(part, Excerpt), "audio in memory has no path to list"
            # A recording takes the id of its first utterance.
            recording = recordings.setdefault(part.path, name) if is_cut else name
            files[recording] = str(part.path.absolute())
            if is_cut:
                segments[name] = f"{recording} {part.start} {part.end or audio_seconds(part.path)}"
        write_table(self.path / AUDIO_TABLE, files)
        write_table(self.path / SEGMENTS_TABLE, segments if is_cut else {})

    def select(self, channels: Sequence[str]) -> "DataFolder":
        """Return the same folder with only these channels, in this order."""
        if tuple(channels) == self.channels:
            return self
        columns = column_numbers(self.channels, channels, self.path)
        narrowed = (replace(whole, ema=whole.ema[:, columns]) for whole in self.utterances)
        return replace(self, channels=tuple(channels), utterances=tuple(narrowed))

    def measured_channels(self, utterances: Sequence[Utterance]) -> tuple[str, ...]:
        """Return the channels in which any of these utterances, such as a speaker's, has values."""
        return tuple(
            channel
            for column, channel in enumerate(self.channels)
            if any(not np.isnan(utterance.ema[:, column]).all() for utterance in utterances)
        )

    @property
    def unlabelled(self) -> list[str]:
        return [
            utterance.name for utterance in self.utterances if UNLABELLED in utterance.labels.phones
        ]

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the channels, ids, labels and positions, wherever they are stored."""
        digest = hashlib.sha256(repr(self.channels).encode())
        for utterance in self.utterances:
            labels = utterance.labels
            digest.update(repr((utterance.name, labels.phones, labels.durations)).encode())
            digest.update(utterance.ema.tobytes())
        return digest.hexdigest()


def _moved(file: Path, moves: Mapping[Path, Path]) -> Path:
    for was, now in moves.items():
        if file.is_relative_to(was) and (present := now / file.relative_to(was)).exists():
            return present
    return file


def _parse_segment(row: str, where: str) -> tuple[str, Seconds, Seconds | None]:
    """Parse `recording start end`. In Kaldi, an end of -1 is the end of the recording."""
    with suppress(ValueError):
        recording, *times = row.split()
        start, end = map(float, times)
        if 0 <= start < end < math.inf or (end == -1 and 0 <= start < math.inf):
            return recording, start, None if end == -1 else end
    raise UserError(f"{where} needs a recording, a start and a later end in seconds, not {row!r}.")


def _read_phone_set(folder: Path) -> str | None:
    file = folder / PHONE_SET_FILE
    lines = read_lines(file) if file.exists() else []
    if len(lines) > 1:
        raise UserError(f"{file}: expected one line, with the name of the phone set.")
    return lines[0] if lines else None


def _read_speakers(folder: Path) -> dict[str, str]:
    names = read_optional_table(folder / SPEAKER_NAME_TABLE)
    listed = read_optional_table(folder / "utt2spk")
    speakers = {utterance: names.get(speaker, speaker) for utterance, speaker in listed.items()}
    # In Kaldi, an utterance that is its own speaker has none that is known.
    return {utterance: speaker for utterance, speaker in speakers.items() if speaker != utterance}


def _write_speakers(folder: Path, speakers: Mapping[str, str]) -> None:
    """Write `utt2spk` and `spk2utt` from each utterance's speaker, given in the order of the ids.

    Kaldi needs speakers that sort as their utterances do, but S10_a sorts before S1_a. Where the
    names fail that, each run of one speaker gets a numbered id, and `spk2name` holds the names.
    """
    runs = [(name, list(run)) for name, run in groupby(speakers, speakers.__getitem__)]
    names = [name for name, _ in runs]
    ids = ["_".join(name.split()) for name in names]
    if ids != sorted(set(names)):
        ids = [f"{number:0{len(str(len(ids)))}}-{name}" for number, name in enumerate(ids, 1)]
    members = {speaker: run for speaker, (_, run) in zip(ids, runs, strict=True)}
    write_table(folder / "utt2spk", {name: speaker for speaker in ids for name in members[speaker]})
    write_table(folder / "spk2utt", {speaker: " ".join(run) for speaker, run in members.items()})
    renamed = dict(zip(ids, names, strict=True)) if ids != names else {}
    write_table(folder / SPEAKER_NAME_TABLE, renamed)


def _read_labels(folder: Path, frames: dict[str, int]) -> dict[str, TimedPhones]:
    if not any((folder / file).exists() for file in LABEL_FILES):
        return {name: TimedPhones.unlabelled(count) for name, count in frames.items()}
    text, durations = (read_table(folder / file) for file in LABEL_FILES)
    for file, table in zip(LABEL_FILES, (text, durations), strict=True):
        if unmatched := sorted(table.keys() ^ frames.keys()):
            raise UserError(f"{folder / file}: ids differ from ema.scp: {first_few(unmatched)}.")
    labels = {}
    for name in frames:
        phones, counts = text[name].split(), durations[name].split()
        if len(counts) != len(phones) or not all(count.isdecimal() for count in counts):
            raise UserError(f"{folder / 'durations'}: {name} needs one frame count a phone.")
        labels[name] = TimedPhones(tuple(phones), tuple(map(int, counts)))
        if labels[name].frame_count != frames[name]:
            raise UserError(
                f"{folder / 'durations'}: {name} adds up to {labels[name].frame_count} frames, "
                f"but its EMA has {frames[name]}."
            )
    return labels


def read_positions(
    folder: Path, table: str = "ema.scp"
) -> tuple[tuple[str, ...], dict[str, np.ndarray]]:
    """Return the channel names, and [frames, channels] positions in mm by id."""
    channels, scp = tuple(read_lines(folder / "channels")), folder / table
    column_numbers(channels, channels, folder / "channels")  # refuses a repeated name
    positions = read_matrices(scp)
    if not positions:
        raise UserError(f"{scp}: no utterances.")
    for name, ema in positions.items():
        if ema.shape[1] != len(channels):
            raise UserError(f"{scp}: {name} has {ema.shape[1]} columns, not {len(channels)}.")
        if np.isinf(ema).any():
            raise UserError(f"{scp}: {name} holds an infinite position. Mark drop-outs with NaN.")
    return channels, positions


def write_positions(
    folder: Path, channels: Sequence[str], positions: dict[str, np.ndarray]
) -> None:
    write_text(folder / "channels", "".join(f"{name}\n" for name in channels))
    write_matrices(folder / "ema.scp", positions.items())


def check_corpus_lsf(lsf: np.ndarray, frames: int, source: object) -> None:
    if len(lsf) != frames:
        raise UserError(f"{source}: has {len(lsf)} frames, but its EMA has {frames}.")
    if lsf.shape[1] % LSF_WIDTH:
        raise UserError(f"{source}: {lsf.shape[1]} values a frame is no multiple of {LSF_WIDTH}.")
    if not np.isfinite(lsf).all():
        raise UserError(f"{source}: holds values that are not finite.")
