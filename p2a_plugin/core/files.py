"""Reading text, and writing any file so that it is whole or absent and replaces only our own."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any

import webencodings
import yaml

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.ownership import file_digest, record_as_ours, require_replaceable


def read_text(path: Path) -> str:
    """Decode UTF-8, or what a byte order mark announces: Praat and Excel write UTF-16."""
    try:
        return webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def read_lines(path: Path) -> list[str]:
    """Return the lines that are not blank, stripped."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def parse_yaml(text: str | bytes, source: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise UserError(f"{source}: not valid YAML: {error}") from None
    if not isinstance(settings, dict):
        raise UserError(f"{source}: expected `key: value` lines.")
    return settings


def read_yaml(path: Path) -> dict[str, Any]:
    return parse_yaml(read_text(path), path)


class _TextLoader(yaml.BaseLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"the key {twice[0]} is given twice")
        return super().construct_mapping(node, deep)


def read_yaml_as_text(path: Path) -> object:
    """Read YAML with every value as text, so that the ids 010 and `no` are not 8 and false."""
    try:
        return yaml.load(read_text(path), _TextLoader)
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML: {error}") from None


def cached_by_file[T](read: Callable[[Path], T]) -> Callable[[Path], T]:
    """Keep a reader's last result until its file changes. Callers must not alter the result."""

    @lru_cache(1)
    def read_version(path: Path, _version: tuple[int, int]) -> T:
        return read(path)

    @wraps(read)
    def read_current(path: Path) -> T:
        status = path.stat()
        return read_version(path, (status.st_size, status.st_mtime_ns))

    return read_current


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}: not valid JSON: {error}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path for an output. A file that is not p2a's own is never replaced."""
    with atomically(path) as scratch:
        yield scratch
        digest = file_digest(scratch)
        if not (path.is_file() and not path.is_symlink() and file_digest(path) == digest):
            require_replaceable(path)
        record_as_ours(path, digest)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        # A full disk's error names no file.
        error.filename = error.filename or str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def remove_leftovers(folder: Path) -> None:
    """Delete the scratch files of processes that were killed while they wrote."""
    for path in folder.glob(".*.part"):
        writer = path.stem.rpartition(".")[2]
        try:
            os.kill(int(writer), 0)
        except ProcessLookupError:
            path.unlink(missing_ok=True)
        except (ValueError, PermissionError):
            continue


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
