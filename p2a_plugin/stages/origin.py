"""corpus.json: where stage 1 took a data folder from. Hand-made folders have none."""

import hashlib
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from p2a_plugin.corpora import CORPORA
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions
from p2a_plugin.errors import UserError
from p2a_plugin.formats.files import read_json, write_json

_FILE = "corpus.json"


@dataclass(frozen=True)
class Origin:
    corpus: str
    root: str
    simulated: bool
    # Of the corpus's files. None while stage 1 is writing the folder.
    signature: str | None

    @classmethod
    def read(cls, folder: Path) -> "Origin | None":
        return cls(**read_json(folder / _FILE)) if (folder / _FILE).exists() else None

    @property
    def title(self) -> str:
        return Path(self.root).name if self.corpus == "folder" else self.corpus

    def write(self, folder: Path) -> None:
        write_json(folder / _FILE, asdict(self))

    def corpus_has_changed(self) -> bool:
        """False for a corpus that is out of reach: prepared data may travel without it."""
        if not Path(self.root).is_dir():
            return False
        try:
            return signature(CORPORA[self.corpus](CorpusOptions(Path(self.root)))) != self.signature
        except UserError:
            return True


def is_simulated(folder: Path) -> bool:
    origin = Origin.read(folder)
    return origin is not None and origin.simulated


def signature(corpus: Corpus) -> str:
    """Changes when a list changes, or a file is added, removed or saved again."""
    digest = hashlib.sha256(repr(sorted(corpus.lists.items())).encode())
    files = [(each.ema, each.labels, each.audio, each.lsf) for each in corpus.recordings.values()]
    for path in filter(None, chain(*files, corpus.other_files)):
        status = path.stat()
        digest.update(repr((path.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
