"""Work that releases Python's lock, spread over the cores that this process may use."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

from threadpoolctl import ThreadpoolController

# Enough to keep the threads busy, and few enough that results never pile up in memory.
_ITEMS_A_THREAD = 8


def cores() -> int:
    """A cluster's job may use fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads[T, R](work: Callable[[T], R], items: Iterable[T], jobs: int | None) -> Iterator[R]:
    """`map` on `jobs` threads, or on one a core."""
    threads, libraries = jobs or cores(), None
    with ThreadPoolExecutor(threads) as pool:
        for group in batched(items, _ITEMS_A_THREAD * threads):
            if len(group) == 1 or threads == 1:
                yield from map(work, group)
                continue
            libraries = libraries or ThreadpoolController()
            # BLAS would start threads of its own inside each of ours.
            with libraries.limit(limits=1, user_api="blas"):
                results = list(pool.map(work, group))
            yield from results
