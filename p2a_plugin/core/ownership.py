"""The rule for every output: p2a replaces or moves only what it wrote and nobody has changed.

Beside its outputs p2a keeps a hidden folder, `.p2a`. There each output has a `.sha256` file
that lists the digests of what p2a has written under that name, and `.purpose` says what a folder
that p2a manages is for. The records travel with a folder that is moved or copied.
"""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from p2a_plugin.core.errors import UserError

_RECORDS, _PURPOSE = ".p2a", ".purpose"
# Release 0.1.0 listed the names of its predictions in this file, without digests.
_NAMES_OF_RELEASE_1 = ".p2a_written"


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def has_record(path: Path) -> bool:
    return _record_of(path).exists()


def record_as_ours(path: Path, digest: str) -> None:
    """Note that p2a writes this content to `path`. Earlier contents stay on record too."""
    _record_of(path).parent.mkdir(exist_ok=True)
    with _record_of(path).open("a", encoding="ascii") as record:
        record.write(f"{digest}\n")


def is_ours(path: Path) -> bool:
    """Return whether p2a wrote this file, and nobody has changed it since."""
    if not path.is_file() or path.is_symlink():
        return False
    if has_record(path):
        return file_digest(path).encode() in _record_of(path).read_bytes()
    names = path.with_name(_NAMES_OF_RELEASE_1)
    return names.is_file() and f"\n{path.name}\n".encode() in b"\n" + names.read_bytes()


def require_replaceable(path: Path) -> None:
    if path.exists(follow_symlinks=False) and not is_ours(path):
        cause = "was changed after p2a wrote it" if has_record(path) else "was not written by p2a"
        raise UserError(f"{path} {cause}, so it is kept. Move or delete it, or write elsewhere.")


def require_unchanged(folder: Path) -> None:
    """Refuse a folder in which an output was edited, before any of its files is replaced."""
    for path in filter(has_record, folder.glob("[!.]*")):
        require_replaceable(path)


def remove(path: Path) -> None:
    """Delete an output if it exists."""
    require_replaceable(path)
    path.unlink(missing_ok=True)


def move(path: Path, folder: Path) -> None:
    """Move an output, or a folder of outputs, into `folder` together with its record."""
    folder.mkdir(exist_ok=True)
    if path.is_file():
        record_as_ours(folder / path.name, file_digest(path))
    path.rename(folder / path.name)


def foreign_files(folder: Path, written_by_libraries: Sequence[str] = ()) -> Iterator[Path]:
    """Yield the visible files below `folder` that are not ours and match none of the patterns."""
    for path in sorted(folder.glob("[!.]*")):
        if any(path.match(pattern) for pattern in written_by_libraries):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from foreign_files(path, written_by_libraries)
        elif not is_ours(path):
            yield path


def folder_conflict(folder: Path, purpose: str) -> str | None:
    """Return why `folder` cannot serve `purpose`, such as "a study", or None if it can."""
    if not any(folder.glob("[!.]*")) or (held := purpose_of(folder)) == purpose:
        return None
    if held:
        return f"{folder} holds {held}, and cannot also hold {purpose}"
    foreign = next(foreign_files(folder), None)
    return f"{folder} holds {foreign.relative_to(folder)}, not from p2a" if foreign else None


def require_folder(folder: Path, purpose: str, option: str) -> None:
    """Refuse a folder that holds a user's files or other work. `option` chooses another."""
    if conflict := folder_conflict(folder, purpose):
        raise UserError(f"{conflict}. Give another {option}.")


def claim_folder(folder: Path, purpose: str, option: str) -> None:
    require_folder(folder, purpose, option)
    set_purpose(folder, purpose)


def purpose_of(folder: Path) -> str:
    file = folder / _RECORDS / _PURPOSE
    return file.read_text(encoding="utf-8") if file.is_file() else ""


def set_purpose(folder: Path, purpose: str) -> None:
    if purpose_of(folder) != purpose:
        (folder / _RECORDS).mkdir(parents=True, exist_ok=True)
        (folder / _RECORDS / _PURPOSE).write_text(purpose, encoding="utf-8")


def _record_of(path: Path) -> Path:
    return path.parent / _RECORDS / f"{path.name}.sha256"
