"""What a corpus module tells stage 1."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Seconds, Segment, Track

SETS = ("train", "valid", "test")
# With test speakers: their utterances outside the test set, and the other speakers' test set.
CALIBRATION, TEST_SEEN = SPEAKER_SETS = "calibration", "test_seen"

# An id, and a message that names the file and the cause. Leaving the id out ends the problem.
type Problem = tuple[str, str]


class Unusable(UserError):
    """A published file has a fault that no user can mend. Stage 1 skips it, and counts it."""


@dataclass(frozen=True)
class Credit:
    name: str
    # Each is empty if it is not known.
    licence: str = ""
    citation: str = ""


@dataclass(frozen=True)
class Part:
    """One corpus of a list that stage 1 joins. Its speakers and ids go by its own names."""

    corpus: str
    corpus_dir: str = ""
    speakers: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    # If given, it goes before the ids and the speakers.
    name: str = ""
    # They are held out unless --test_speakers is given.
    test_speakers: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        usual = Path(self.corpus_dir).name if self.corpus == "folder" else self.corpus
        return "_".join((self.name or usual).split())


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
    parts: tuple[Part, ...] = ()


@dataclass(frozen=True)
class Recording:
    name: str
    speaker: str
    # It may lead into a zip, as `a.zip/b.pt` does, if the corpus's reader takes that.
    ema: Path
    labels: Path | None = None
    audio: Path | None = None
    # An EST track of the corpus's own LSFs. Its rows and the EMA's are the same 200 Hz frames.
    lsf: Path | None = None
    # One word that all readings of its sentence share. Without it, their phones tell.
    sentence: str | None = None
    # How it was spoken: an emotion, a rate or a day.
    condition: str | None = None
    # In joined corpora: the title of its part, and the recording as that part lists it.
    within: "tuple[str, Recording] | None" = None


def _uncut(_recording: Recording) -> None:
    return None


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
    # Ids that have files, but are not used.
    unused: tuple[str, ...] = ()
    why_unused: str = "In no list"
    # What else the prepared data depend on.
    other_files: tuple[Path, ...] = ()
    # The corpus's key in the table of published scores.
    published_as: str | None = None
    # The name of the labels' phone set, if the corpus gives one.
    phone_set: str | None = None
    # The corpus's further labels for silence, which `read_labels` has already replaced.
    silence: tuple[str, ...] = ()
    # Where the positions and labels lie in the audio file. None if they start with it.
    read_span: Callable[[Recording], tuple[Seconds, Seconds] | None] = _uncut
    # Each speaker's trace: [points, 2] mm from front to back.
    palates: Mapping[str, np.ndarray] = field(default_factory=dict)
    credits: tuple[Credit, ...] = ()
    # They are held out unless --test_speakers is given.
    test_speakers: tuple[str, ...] = ()
    # Whether readings are also matched by their phones where their sentences have names.
    links_sentences: bool = False
    # In joined corpora, each part's `phone_set`.
    part_phone_sets: Mapping[str, str | None] = field(default_factory=dict)
