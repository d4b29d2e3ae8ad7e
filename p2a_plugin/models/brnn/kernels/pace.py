"""As many threads as are fastest just now, found by trying.

Threads wait for each other, so with another job on their cores an update can take longer than on
one thread. The compiled loops give the same bits on any number of threads. torch does not, so
meanwhile it keeps to one.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from time import perf_counter

import torch

from p2a_plugin.models.brnn.kernels import launch

_TRIAL_SECONDS = 0.15
# The winner stays this many times as long as the trials took.
_STAY = 15
# Fewer threads must be this much faster, since timing is noisy and a fight costs far more.
_MARGIN = 1.5

# It yields a count of threads, and is sent the seconds and the size of the work done with them.
type _Plan[Result] = Generator[int, tuple[float, int], Result]


class Pace:
    def __init__(self, most: int) -> None:
        # One utterance keeps two threads busy, one a direction.
        self._plan = _plan(sorted({most, min(most, 2), 1}, reverse=True))
        launch.limit_threads(next(self._plan))

    def over[T](self, items: Iterable[T], size: Callable[[T], int]) -> Iterator[T]:
        """Times what the caller does with each item."""
        for item in items:
            start = perf_counter()
            yield item
            launch.limit_threads(self._plan.send((perf_counter() - start, size(item))))


@contextmanager
def paced() -> Iterator[Pace]:
    most = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield Pace(most)
    finally:
        launch.limit_threads(None)
        torch.set_num_threads(most)


def _plan(counts: list[int]) -> _Plan[None]:
    yield counts[0]  # the first item may compile
    while True:
        costs, spent = {}, 0.0
        for count in counts:
            seconds, work = yield from _hold(count, _TRIAL_SECONDS)
            costs[count] = seconds / work * (1 if count == counts[0] else _MARGIN)
            spent += seconds
        yield from _hold(min(costs, key=costs.__getitem__), _STAY * spent)


def _hold(count: int, least_seconds: float) -> _Plan[tuple[float, int]]:
    seconds, work = 0.0, 0
    while seconds < least_seconds:
        taken, size = yield count
        seconds, work = seconds + taken, work + size
    return seconds, work
