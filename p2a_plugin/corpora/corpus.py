"""What a corpus module tells stage 1."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from p2a_plugin.formats.records import Segment, Track

SETS = ("train", "valid", "test")


@dataclass(frozen=True)
class CorpusOptions:
    root: Path | None
    tier: str | None = None


@dataclass(frozen=True)
class Recording:
    name: str
    ema: Path
    labels: Path | None
    audio: Path | None
    # An EST track of the corpus's own LSFs. Its rows and the EMA's are the same 200 Hz frames.
    lsf: Path | None


@dataclass(frozen=True)
class Corpus:
    speaker: str
    recordings: Mapping[str, Recording]
    # The ids of each set that the corpus lists itself. Stage 1 draws the other sets.
    lists: Mapping[str, list[str]]
    # Positions in mm, x toward the back and y up, in channels named <coil>_x and <coil>_y.
    read_ema: Callable[[Path], Track]
    read_labels: Callable[[Path], list[Segment]]
    simulated: bool = False
    # Ids that have files, but that no list names.
    unused: tuple[str, ...] = ()
    # What else the prepared positions depend on.
    other_files: tuple[Path, ...] = ()
