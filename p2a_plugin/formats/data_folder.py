"""Kaldi-style data folders: `ema.scp`, `channels`, `text` and `durations`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from p2a_plugin.errors import UserError, first_few
from p2a_plugin.formats.files import read_lines, write_text
from p2a_plugin.formats.kaldi import read_matrices, read_table, write_matrices, write_table
from p2a_plugin.formats.records import UNLABELLED, TimedPhones, Utterance, column_numbers

FILES = ("ema.scp", "channels", "text", "durations")
AUDIO_TABLE, LSF_TABLE = "wav.scp", "lsf.scp"


@dataclass(frozen=True)
class DataFolder:
    path: Path
    channels: tuple[str, ...]
    utterances: tuple[Utterance, ...]

    @classmethod
    def read(cls, path: Path) -> "DataFolder":
        channels, positions = read_positions(path)
        text, durations = read_table(path / "text"), read_table(path / "durations")
        for file, table in ("text", text), ("durations", durations):
            if unmatched := sorted(table.keys() ^ positions.keys()):
                raise UserError(f"{path / file}: ids differ from ema.scp: {first_few(unmatched)}.")
        utterances = []
        for name, ema in positions.items():
            phones, counts = text[name].split(), durations[name].split()
            if len(counts) != len(phones) or not all(count.isdecimal() for count in counts):
                raise UserError(f"{path / 'durations'}: {name} needs one frame count a phone.")
            labels = TimedPhones(tuple(phones), tuple(map(int, counts)))
            if labels.frame_count != len(ema):
                raise UserError(
                    f"{path / 'durations'}: {name} adds up to {labels.frame_count} frames, "
                    f"but its EMA has {len(ema)}."
                )
            utterances.append(Utterance(name, ema, labels))
        return cls(path, channels, tuple(utterances))

    def write(self) -> None:
        labels = {each.name: each.labels for each in self.utterances}
        write_table(self.path / "text", {n: " ".join(each.phones) for n, each in labels.items()})
        write_table(
            self.path / "durations",
            {name: " ".join(map(str, each.durations)) for name, each in labels.items()},
        )
        write_positions(self.path, self.channels, {each.name: each.ema for each in self.utterances})

    def select(self, channels: Sequence[str]) -> "DataFolder":
        if tuple(channels) == self.channels:
            return self
        columns = column_numbers(self.channels, channels, self.path / "channels")
        utterances = tuple(replace(each, ema=each.ema[:, columns]) for each in self.utterances)
        return DataFolder(self.path, tuple(channels), utterances)

    @property
    def labelled(self) -> bool:
        return not any(UNLABELLED in each.labels.phones for each in self.utterances)

    @cached_property
    def digest(self) -> str:
        """Changes with the contents, and not with where they are stored."""
        digest = hashlib.sha256(repr(self.channels).encode())
        for each in self.utterances:
            digest.update(repr((each.name, each.labels.phones, each.labels.durations)).encode())
            digest.update(each.ema.tobytes())
        return digest.hexdigest()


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
