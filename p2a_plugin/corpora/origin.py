"""corpus.json: where stage 1 took a data folder from. Hand-made folders have none."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path

from pydantic import TypeAdapter

from p2a_plugin.core.archives import holding_file
from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_json, write_json
from p2a_plugin.corpora import credit_of, find_corpus
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions, Credit, Part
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
    # The licence and the citation of every corpus that was used.
    credits: tuple[Credit, ...] = ()
    # The corpora that were joined, if there are several.
    parts: tuple[Part, ...] = ()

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
        return cls(
            name, root, corpus.simulated, _signature(corpus), *facts, corpus.credits, options.parts
        )

    @classmethod
    def read(cls, folder: Path) -> "Origin | None":
        if not (folder / ORIGIN_FILE).exists():
            return None
        try:
            saved = cls(**(fields := read_json(folder / ORIGIN_FILE)))
            credits = tuple(Credit(**credit) for credit in fields.get("credits", ()))
            parts = (
                tuple(map(TypeAdapter(Part).validate_python, saved.parts)) if saved.parts else ()
            )
        except (TypeError, ValueError):
            return None  # a user's own file of that name
        # Earlier releases recorded no credits.
        credits = credits or (credit_of(saved.corpus, Path(saved.root)),)
        return replace(saved, credits=credits, parts=parts)

    @property
    def title(self) -> str:
        name = Path(self.root).name if self.corpus == "folder" else self.corpus
        if self.parts and self.corpus == "folder":
            name = " + ".join(part.title for part in self.parts)
        return f"{name} {self.speakers}".strip()

    def write(self, folder: Path) -> None:
        write_json(folder / ORIGIN_FILE, asdict(self))

    def corpus_has_changed(self) -> bool:
        """Return False for a corpus that is out of reach: prepared data may travel without it."""
        roots = [part.corpus_dir for part in self.parts] or [self.root]
        if not all(Path(root).is_dir() for root in roots):
            return False
        speakers = tuple(self.speakers.split())
        options = CorpusOptions(
            Path(self.root), Path(self.work_dir), speakers, may_write=False, parts=self.parts
        )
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
        status = holding_file(path).stat()
        digest.update(repr((path.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
