"""Compiled loops are kept between runs, and use as many threads as torch has."""

import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import torch

# numba keeps its setting for each calling thread, and telling it again costs a short call's time.
_told = threading.local()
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


def launch(loop: Callable[..., None], *arguments: object) -> None:
    threads = torch.get_num_threads()
    if getattr(_told, "threads", None) == threads:
        return loop(*arguments)
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    _told.threads = threads
    # The two can share one OpenMP runtime, whose setting numba overwrites when it starts.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    return loop(*arguments)
