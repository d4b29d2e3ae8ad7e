"""Compiled loops: their cache between runs, and their threads."""

import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import torch

# numba keeps its setting for each calling thread, and telling it again costs a short call's time.
_told = threading.local()
_limit: int | None = None
_SHARED_CODE = b"".join(
    Path(__file__).with_name(n).read_bytes() for n in ("vectors.py", "panels.py")
)


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    # numba's cache watches only a function's own file, so the name stands for the shared ones.
    function.__qualname__ += f"_{zlib.crc32(_SHARED_CODE):x}"
    compiled = numba.njit(parallel=True, error_model="numpy")(function)
    # Where neither the package nor the home folder can be written, each run compiles.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def limit_threads(count: int | None) -> None:
    """None for as many as torch has."""
    global _limit
    _limit = count


def thread_count() -> int:
    return _limit or torch.get_num_threads()


def launch(loop: Callable[..., None], *arguments: object) -> None:
    if getattr(_told, "threads", None) != (threads := thread_count()):
        torchs, _told.threads = torch.get_num_threads(), threads
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        # The two can share one OpenMP runtime, whose setting numba overwrites when it starts.
        if torch.get_num_threads() != torchs:
            torch.set_num_threads(torchs)
    loop(*arguments)
