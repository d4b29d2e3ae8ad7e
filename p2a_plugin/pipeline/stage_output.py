"""A stage's files, and whether they still follow from what they were made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import file_digest, read_json, remove_leftovers, write_json

_STAMP = "made_from.json"


class NeedsStage(UserError):
    def __init__(self, stage: int, cause: str) -> None:
        super().__init__(f"{cause}. Run stage {stage} first: add --stage {stage}.")


@dataclass(frozen=True)
class Product:
    """A stage's files, with a stamp that records their digests and those of their sources."""

    stage: int
    folder: Path
    files: Sequence[str]
    sources: dict[str, str]

    def exists(self) -> bool:
        return all((self.folder / name).exists() for name in (*self.files, _STAMP))

    def is_current(self) -> bool:
        return self.exists() and read_json(self.folder / _STAMP) == self._stamp()

    def require(self) -> None:
        if not self.is_current():
            state = "is out of date" if self.exists() else "is missing or incomplete"
            raise NeedsStage(self.stage, f"{self.folder} {state}")

    def seal(self) -> None:
        remove_leftovers(self.folder)
        write_json(self.folder / _STAMP, self._stamp())

    def _stamp(self) -> dict[str, Any]:
        digests = {name: file_digest(self.folder / name) for name in self.files}
        return {"sources": self.sources, "files": digests}
