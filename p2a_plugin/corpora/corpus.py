"""What a corpus module tells stage 1."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from p2a_plugin.core.records import Segment, Track

SETS = ("train", "valid", "test")
# With test speakers: their utterances outside the test set, and the other speakers' test set.
CALIBRATION, TEST_SEEN = SPEAKER_SETS = "calibration", "test_seen"

# An id, and a message that names the file and the cause. Leaving the id out ends the problem.
type Problem = tuple[str, str]


@dataclass(frozen=True)
class CorpusOptions:
    root: Path | None
    # Where archives are unpacked.
    work_dir: Path = Path("unpacked")
    speakers: tuple[str, ...] = ()
    tier: str | None = None
    url: str | None = None
    # False when a later stage only looks whether the corpus has changed.
    may_write: bool = True


@dataclass(frozen=True)
class Recording:
    name: str
    speaker: str
    ema: Path
    labels: Path | None = None
    audio: Path | None = None
    # An EST track of the corpus's own LSFs. Its rows and the EMA's are the same 200 Hz frames.
    lsf: Path | None = None
    # One word that all readings of its sentence share. Without it, their phones tell.
    sentence: str | None = None
    # How it was spoken: an emotion, a rate or a day.
    condition: str | None = None


@dataclass(frozen=True)
class Corpus:
    recordings: Mapping[str, Recording]
    # The ids of each set that the corpus lists itself. Stage 1 draws the other sets.
    lists: Mapping[str, list[str]]
    # Positions in mm, x toward the back and y up, in channels named <coil>_x and <coil>_y.
    read_ema: Callable[[Recording], Track]
    # None for a recording without labels.
    read_labels: Callable[[Recording], list[Segment] | None]
    problems: Sequence[Problem] = ()
    known_bad: Sequence[str] = ()
    simulated: bool = False
    # Ids that have files, but that no list names.
    unused: tuple[str, ...] = ()
    # What else the prepared data depend on.
    other_files: tuple[Path, ...] = ()
    # The corpus's key in the table of published scores.
    published_as: str | None = None
    # The name of the labels' phone set, if the corpus gives one.
    phone_set: str | None = None
    # The corpus's further labels for silence, which `read_labels` has already replaced.
    silence: tuple[str, ...] = ()
