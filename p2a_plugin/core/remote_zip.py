"""Fetching some members of a zip on a server, by HTTP ranges."""

import io
import logging
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry

from p2a_plugin.core.archives import DAMAGE, TIMEOUT_SECONDS
from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import atomically
from p2a_plugin.core.progress import progress

log = logging.getLogger(__name__)

# Servers limit the requests a minute, so each one fetches several members.
_RANGE_BYTES = 2**22


class _RemoteFile(io.RawIOBase):
    def __init__(self, url: str, session: requests.Session) -> None:
        self._url, self._session, self._position = url, session, 0
        self._size = self._fetch(0, 1)[1]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        content = self._fetch(self._position, end)[0] if end > self._position else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def _fetch(self, start: int, end: int) -> tuple[bytes, int]:
        """Return the bytes from `start` up to `end`, and the size of the whole file."""
        headers = {"Accept-Encoding": "identity", "Range": f"bytes={start}-{end - 1}"}
        try:
            with self._session.get(
                self._url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS
            ) as reply:
                reply.raise_for_status()
                span, _, size = reply.headers.get("Content-Range", "").partition("/")
                if span != f"bytes {start}-{end - 1}" or not size.isdecimal():
                    raise UserError("the server does not send parts of a file")
                return reply.content, int(size)
        except requests.RequestException as error:
            # As an OSError, zipfile would report it as a file that is no zip.
            raise UserError(str(error)) from None


def fetch_members(url: str, folder: Path, wanted: Callable[[str], bool]) -> None:
    """Put the wanted members side by side in `folder`, which appears only when it is whole.

    Each is checked by its CRC-32. A broken download continues with the members that it lacks.
    """
    scratch = folder.with_name(f".{folder.name}.part")
    log.info("%s a part of %s", "Continuing" if scratch.exists() else "Downloading", url)
    try:
        with requests.Session() as session:
            patience = Retry(6, connect=0, read=0, status_forcelist=[429, 503], backoff_factor=2)
            for scheme in "http://", "https://":
                session.mount(scheme, HTTPAdapter(max_retries=patience))
            stream = io.BufferedReader(_RemoteFile(url, session), _RANGE_BYTES)
            with zipfile.ZipFile(stream) as archive:
                members = [member for member in archive.infolist() if wanted(member.filename)]
                if not members:
                    raise UserError("it holds none of the corpus's files")
                members.sort(key=lambda member: member.header_offset)
                for member in progress(members, folder.name):
                    if not (path := scratch / Path(member.filename).name).exists():
                        with atomically(path) as part, part.open("wb") as copy:
                            shutil.copyfileobj(archive.open(member), copy)
    except (UserError, *DAMAGE) as error:
        raise UserError(
            f"{url}: the download failed: {error}\n"
            f"Run again to continue it, or fetch the zip yourself and save it in {folder.parent}."
        ) from None
    scratch.replace(folder)
