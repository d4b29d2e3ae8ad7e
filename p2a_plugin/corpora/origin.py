"""corpus.json: where stage 1 took a data folder from. Hand-made folders have none."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_json, write_json
from p2a_plugin.corpora import find_corpus
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions
from p2a_plugin.formats.simulated import is_marked

ORIGIN_FILE = "corpus.json"


@dataclass(frozen=True)
class Origin:
    corpus: str
    root: str
    simulated: bool
    # A digest of the corpus's lists and files. It is None while stage 1 is writing the folder.
    signature: str | None
    # The chosen speakers' names, separated by spaces.
    speakers: str = ""
    work_dir: str = ""
    published_as: str | None = None
    tier: str | None = None
    # Release 0.1.0 looked neither for dead coils nor at the mouth's geometry.
    mouth_checked: bool = False
    # The corpus's further labels for silence, separated by spaces.
    silence: str = ""
    # The speakers who are in neither the training nor the validation set, separated by spaces.
    test_speakers: str = ""

    @classmethod
    def of(
        cls, name: str, options: CorpusOptions, corpus: Corpus, test_speakers: Sequence[str]
    ) -> "Origin":
        assert options.root is not None  # every corpus refuses None
        root, speakers = str(options.root.resolve()), " ".join(options.speakers)
        facts = (
            speakers,
            str(options.work_dir),
            corpus.published_as,
            options.tier,
            True,
            " ".join(corpus.silence),
            " ".join(test_speakers),
        )
        return cls(name, root, corpus.simulated, _signature(corpus), *facts)

    @classmethod
    def read(cls, folder: Path) -> "Origin | None":
        try:
            return (
                cls(**read_json(folder / ORIGIN_FILE)) if (folder / ORIGIN_FILE).exists() else None
            )
        except TypeError:
            return None  # a user's own file of that name

    @property
    def title(self) -> str:
        name = Path(self.root).name if self.corpus == "folder" else self.corpus
        return f"{name} {self.speakers}".strip()

    def write(self, folder: Path) -> None:
        write_json(folder / ORIGIN_FILE, asdict(self))

    def corpus_has_changed(self) -> bool:
        """Return False for a corpus that is out of reach: prepared data may travel without it."""
        if not Path(self.root).is_dir():
            return False
        speakers = tuple(self.speakers.split())
        options = CorpusOptions(Path(self.root), Path(self.work_dir), speakers, may_write=False)
        try:
            return _signature(find_corpus(self.corpus, options)) != self.signature
        except (UserError, OSError):
            return True


def is_simulated(folder: Path) -> bool:
    origin = Origin.read(folder)
    return is_marked(folder) or (origin is not None and origin.simulated)


def _signature(corpus: Corpus) -> str:
    """Return a digest that changes when a list changes, or a file comes, goes or is saved."""
    digest = hashlib.sha256(repr(sorted(corpus.lists.items())).encode())
    files = [(each.ema, each.labels, each.audio, each.lsf) for each in corpus.recordings.values()]
    for path in filter(None, chain(*files, corpus.other_files)):
        status = path.stat()
        digest.update(repr((path.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
