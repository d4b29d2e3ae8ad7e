"""A stage's files, and whether they still follow from what they were made from."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_json, remove_leftovers, write_json
from p2a_plugin.core.ownership import claim_folder, file_digest, require_unchanged

log = logging.getLogger(__name__)

_STAMP = "made_from.json"


class NeedsStage(UserError):
    def __init__(self, stage: int, cause: str) -> None:
        super().__init__(f"{cause}. Run stage {stage} first: add --stage {stage}.")


@dataclass(frozen=True)
class StageOutput:
    """A stage's files, with a stamp that records their digests and those of their sources."""

    stage: int
    folder: Path
    files: Sequence[str]
    sources: dict[str, str]
    purpose: str

    @property
    def file(self) -> Path:
        """The main one of its files."""
        return self.folder / self.files[0]

    def exists(self) -> bool:
        return all((self.folder / name).exists() for name in (*self.files, _STAMP))

    def is_current(self) -> bool:
        if not self.exists():
            return False
        stamp = read_json(self.folder / _STAMP)
        # An earlier release may have recorded more sources than matter now.
        return self.sources.items() <= stamp["sources"].items() and all(
            stamp["files"].get(name) == file_digest(self.folder / name) for name in self.files
        )

    def require(self) -> None:
        if not self.is_current():
            state = "is out of date" if self.exists() else "is missing or incomplete"
            raise NeedsStage(self.stage, f"{self.folder} {state}")

    def update(self, write: Callable[[], object]) -> None:
        """Call `write`, unless the files are up to date."""
        if self.is_current():
            log.info("%s is up to date", self.folder)
            return
        self.claim()
        write()
        self.seal()
        log.info("%s: written", self.folder)

    def claim(self) -> None:
        claim_folder(self.folder, self.purpose, "--dumpdir" if self.stage < 5 else "--expdir")
        require_unchanged(self.folder)

    def seal(self) -> None:
        remove_leftovers(self.folder)
        digests = {name: file_digest(self.folder / name) for name in self.files}
        write_json(self.folder / _STAMP, {"sources": self.sources, "files": digests})
