"""Compiled loops use as many threads as torch has."""

from collections.abc import Iterator
from contextlib import contextmanager

import numba
import torch


@contextmanager
def torch_threads() -> Iterator[None]:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    yield
    # The two can share one OpenMP runtime, whose setting numba overwrites when it starts.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
