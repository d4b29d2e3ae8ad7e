"""Fetching and unpacking a corpus's archives."""

import gzip
import logging
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.ownership import file_digest
from p2a_plugin.core.progress import byte_progress

log = logging.getLogger(__name__)

TIMEOUT_SECONDS, _BLOCK_BYTES = 60, 2**16
_LARGEST_GB = 100
DAMAGE = tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError


def download(url: str, path: Path, sha256: str | None = None) -> None:
    """Fetch `path` unless it exists. A broken download continues from its `.part` file."""
    if path.exists():
        return None
    import requests  # every stage loads this module, and few runs download

    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.part")
    held = part.stat().st_size if part.exists() else 0
    log.info("%s %s", "Continuing" if held else "Downloading", url)
    # Offsets must count the file's own bytes, not those of a compressed transfer.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
            if held and reply.status_code == requests.codes.range_not_satisfiable:
                part.unlink()
                return download(url, path, sha256)
            reply.raise_for_status()
            held = held if reply.status_code == requests.codes.partial_content else 0
            size = held + int(reply.headers.get("Content-Length", 0))
            with part.open("ab" if held else "wb") as stream:
                for block in byte_progress(reply.iter_content(_BLOCK_BYTES), path.name, held, size):
                    stream.write(block)
    except requests.RequestException as error:
        raise UserError(
            f"{url}: the download failed: {error}\n"
            f"Run again to continue it, or fetch the file yourself and save it as {path}."
        ) from None
    if sha256 and (found := file_digest(part)) != sha256:
        part.unlink()
        raise UserError(f"{url}: its SHA-256 is {found}, not {sha256}. Run again to fetch it anew.")
    part.replace(path)
    return None


def unpack(archive: Path, folder: Path, wanted: Callable[[str], bool]) -> None:
    """Put the wanted members of a zip or tar file in `folder`, which appears only when whole."""
    if folder.exists():
        return
    log.info("Unpacking %s", archive)
    scratch = folder.with_name(f".{folder.name}.part")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        (_unzip if archive.suffix.lower() == ".zip" else _untar)(archive, scratch, wanted)
        scratch.replace(folder)
    except tarfile.FilterError as error:
        raise UserError(f"{archive}: refused, since {error}.") from None
    except DAMAGE as error:
        raise _damaged(archive, error) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def zip_members(archive: Path) -> dict[str, int]:
    """Each member's size, by name."""
    try:
        with zipfile.ZipFile(archive) as opened:
            return {each.filename: each.file_size for each in opened.infolist()}
    except DAMAGE as error:
        raise _damaged(archive, error) from None


def holding_file(path: Path) -> Path:
    """Return the zip that a path such as `a.zip/b/c.pt` leads into, or else the path itself."""
    if ".zip/" not in (text := path.as_posix()):
        return path
    archive = Path(text[: text.rindex(".zip/") + len(".zip")])
    return archive if archive.is_file() else path


def read_member(path: Path) -> bytes:
    """Read a file, or a zip's member by a path such as `a.zip/b/c.pt`, and check its CRC-32."""
    if (archive := holding_file(path)) == path:
        return path.read_bytes()
    try:
        opened = _opened_zip(archive, archive.stat().st_mtime_ns, os.getpid())
        return opened.read(path.relative_to(archive).as_posix())
    except DAMAGE as error:
        raise _damaged(archive, error) from None


@lru_cache(1)
def _opened_zip(archive: Path, _version: int, _process: int) -> zipfile.ZipFile:
    """Keep a large directory in memory. Forked processes must not share a file's position."""
    return zipfile.ZipFile(archive)


def _damaged(archive: Path, error: Exception) -> UserError:
    return UserError(f"{archive}: damaged or cut short ({error}). Fetch it again.")


def _check_size(size: int, archive: Path) -> None:
    if size > _LARGEST_GB * 10**9:
        raise UserError(f"{archive}: unpacks to more than {_LARGEST_GB} GB.")


def _unzip(archive: Path, folder: Path, wanted: Callable[[str], bool]) -> None:
    members = {name: size for name, size in zip_members(archive).items() if wanted(name)}
    _check_size(sum(members.values()), archive)
    with zipfile.ZipFile(archive) as opened:
        # zipfile drops `..` and leading slashes from names, and makes no links.
        opened.extractall(folder, members)


def _untar(archive: Path, folder: Path, wanted: Callable[[str], bool]) -> None:
    size = 0
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as opened:
        for member in opened:
            if member.isfile() and wanted(member.name):
                _check_size(size := size + member.size, archive)
                opened.extract(member, folder, filter="data")
        # gzip checks its sum only at the very end, which tarfile stops short of.
        while stream.read(_BLOCK_BYTES):
            pass
