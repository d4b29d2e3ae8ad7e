"""The cores and threads that this process may use, and a `map` that runs on them."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

from threadpoolctl import ThreadpoolController

# Enough to keep the threads busy, and few enough that results never pile up in memory.
_ITEMS_PER_THREAD = 8


def cores() -> int:
    """Count the cores open to this process. A cluster's job may have only some of a node's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads[T, R](work: Callable[[T], R], items: Iterable[T], jobs: int | None) -> Iterator[R]:
    """Map `work`, which should release Python's lock, on `jobs` threads or else one per core."""
    threads, libraries = jobs or cores(), None
    with ThreadPoolExecutor(threads) as pool:
        for group in batched(items, _ITEMS_PER_THREAD * threads):
            if len(group) == 1 or threads == 1:
                yield from map(work, group)
                continue
            libraries = libraries or ThreadpoolController()
            # BLAS would start threads of its own inside each of ours.
            with libraries.limit(limits=1, user_api="blas"):
                results = list(pool.map(work, group))
            yield from results


def _use_one_thread() -> None:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


# OpenMP's threads do not survive a fork, and a child that asks for them waits forever. So a child
# computes on one thread, as the workers of torch's DataLoader do. Our kernels follow torch's count.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_use_one_thread)
