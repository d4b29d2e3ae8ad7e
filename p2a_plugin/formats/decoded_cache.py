"""Decoded sound in nameless temporary files, so that many windows share one decoding."""

import mmap
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.compressed import decode

if TYPE_CHECKING:
    import soundfile

# These hold a batch of `p2a predict`, or two hours of stereo. The newest file always stays.
_MOST_FILES, _MOST_BYTES = 64, 2**30


class _Decoded:
    """One file's float32 [samples, channels], which are deleted with this object."""

    def __init__(self, path: Path, rate: int) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        for block in decode(path, rate):
            self.channels = block.shape[1]
            self.file.write(block.tobytes())
        self.file.flush()
        self.size = self.file.tell()
        if not self.size:
            raise UserError(f"{path}: no samples.")


# The most recently used comes last.
_cache: dict[tuple[object, ...], _Decoded] = {}


@contextmanager
def open_decoded(path: Path, rate: int) -> Iterator["soundfile.SoundFile"]:
    """Open a compressed file's sound at `rate` Hz. It is decoded only if it is new or changed."""
    import soundfile

    status = path.stat()
    key = path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns, rate
    _cache[key] = sound = _cache.pop(key, None) or _Decoded(path, rate)
    size = 0
    for age, (other_key, other) in enumerate(reversed(_cache.copy().items())):
        size += other.size
        if age >= _MOST_FILES or (age and size > _MOST_BYTES):
            _cache.pop(other_key, None)
    # A map has a position of its own, so threads and forked workers can read at the same time.
    with (
        mmap.mmap(sound.file.fileno(), 0, access=mmap.ACCESS_READ) as view,
        soundfile.SoundFile(view, "r", rate, sound.channels, "FLOAT", format="RAW") as file,
    ):
        yield file
