"""Compiling and caching numba's kernels, and running them on as many threads as torch has."""

import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import torch

import p2a_plugin.core.threads  # noqa: F401  # leaves a forked child with one thread

# numba keeps its setting for each calling thread, and telling it again costs a short call's time.
_told = threading.local()
_SHARED_CODE = b"".join(
    Path(__file__).with_name(name).read_bytes() for name in ("vectors.py", "panels.py")
)


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a function whose first argument says whether it may use `prange`.

    In a forked child numba ends the process at any `prange`, even on one thread, so every kernel
    also has a loop over `range`.
    """
    # numba's cache watches only a function's own file, so the name stands for the shared ones.
    function.__qualname__ += f"_{zlib.crc32(_SHARED_CODE):x}"
    compiled = numba.njit(parallel=True, error_model="numpy")(function)
    # Where neither the package nor the home folder can be written, each run compiles.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def launch(loop: Callable[..., None], *arguments: object) -> None:
    """Run a `kernel` with the arguments that follow its first."""
    threads = torch.get_num_threads()
    if getattr(_told, "threads", None) != threads:
        _told.threads = threads
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        # The two can share one OpenMP runtime, whose setting numba overwrites when it starts.
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
    loop(threads > 1, *arguments)
