"""Kaldi-style data folders: `ema.scp` and `channels`, with labels, audio and speakers if known."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.files import read_lines, write_text
from p2a_plugin.core.records import UNLABELLED, Seconds, TimedPhones, Utterance, column_numbers
from p2a_plugin.formats.kaldi import (
    read_matrices,
    read_optional_table,
    read_table,
    write_matrices,
    write_table,
)

FILES = ("ema.scp", "channels")
LABEL_FILES = ("text", "durations")
AUDIO_TABLE, LSF_TABLE, LABEL_ENDS_TABLE = "wav.scp", "lsf.scp", "label_ends"
# The values a frame in a corpus's own LSFs, before any context window.
LSF_WIDTH = 41


@dataclass(frozen=True)
class DataFolder:
    path: Path
    channels: tuple[str, ...]
    utterances: tuple[Utterance, ...]

    @classmethod
    def read(cls, path: Path) -> "DataFolder":
        channels, positions = read_positions(path)
        labels = _read_labels(path, {name: len(ema) for name, ema in positions.items()})
        # In Kaldi, an utterance that is its own speaker has none that is known.
        speakers = {n: who for n, who in read_optional_table(path / "utt2spk").items() if who != n}
        utterances = (Utterance(n, positions[n], labels[n], speakers.get(n, "")) for n in positions)
        data = cls(path, channels, tuple(utterances))
        data.audio()  # refuses commands, even for a model that needs no audio
        return data

    def audio(self) -> dict[str, Path]:
        table = read_optional_table(self.path / AUDIO_TABLE)
        for name, location in table.items():
            if location.endswith("|") or location.startswith("|"):
                raise UserError(
                    f"{self.path / AUDIO_TABLE}: {name} must name a file, not a command."
                )
        return {name: Path(location) for name, location in table.items() if location}

    def label_ends(self) -> dict[str, tuple[Seconds, Seconds]]:
        """Where each utterance's last phone and its labels ended, before stage 1 cut them."""
        file = self.path / LABEL_ENDS_TABLE
        try:
            pairs = {
                name: map(float, text.split()) for name, text in read_optional_table(file).items()
            }
            return {name: (spoken, labelled) for name, (spoken, labelled) in pairs.items()}
        except ValueError:
            raise UserError(f"{file}: expected an id and two times on each line.") from None

    def write(self) -> None:
        labels = {each.name: each.labels for each in self.utterances}
        write_table(self.path / "text", {n: " ".join(each.phones) for n, each in labels.items()})
        write_table(
            self.path / "durations",
            {name: " ".join(map(str, each.durations)) for name, each in labels.items()},
        )
        speakers = {each.name: each.speaker or "unknown" for each in self.utterances}
        write_table(self.path / "utt2spk", speakers)
        by_speaker = groupby(sorted(speakers, key=speakers.__getitem__), speakers.get)
        write_table(self.path / "spk2utt", {str(n): " ".join(names) for n, names in by_speaker})
        write_positions(self.path, self.channels, {each.name: each.ema for each in self.utterances})

    def select(self, channels: Sequence[str]) -> "DataFolder":
        if tuple(channels) == self.channels:
            return self
        columns = column_numbers(self.channels, channels, self.path)
        utterances = tuple(replace(each, ema=each.ema[:, columns]) for each in self.utterances)
        return DataFolder(self.path, tuple(channels), utterances)

    @property
    def unlabelled(self) -> list[str]:
        return [each.name for each in self.utterances if UNLABELLED in each.labels.phones]

    @cached_property
    def digest(self) -> str:
        """Changes with the contents, and not with where they are stored."""
        digest = hashlib.sha256(repr(self.channels).encode())
        for each in self.utterances:
            digest.update(repr((each.name, each.labels.phones, each.labels.durations)).encode())
            digest.update(each.ema.tobytes())
        return digest.hexdigest()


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
    """Channel names, and [frames, channels] mm by id."""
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
