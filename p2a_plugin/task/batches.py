"""An epoch's training batches: loaded ahead, shown as progress, and timed for `kernels.pace`."""

from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass

from espnet2.iterators.abs_iter_factory import AbsIterFactory
from torch import Tensor

from p2a_plugin.core.progress import progress
from p2a_plugin.models.brnn.kernels.pace import Pace

type Batch = tuple[list[str], dict[str, Tensor]]

_AHEAD_BYTES = 2**22


@dataclass
class Batches(AbsIterFactory):
    source: AbsIterFactory
    pace: Pace

    def build_iter(self, epoch: int, shuffle: bool | None = None) -> Iterable[Batch]:
        loader = self.source.build_iter(epoch, shuffle)
        timed = self.pace.over(_read_ahead(loader), lambda batch: batch[1]["ema"].numel())
        return progress(timed, f"epoch {epoch}", len(loader) if isinstance(loader, Sized) else None)


def _read_ahead(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Loading several in a row is faster, since an update empties the caches."""
    ahead, size = [], 0
    for batch in batches:
        ahead.append(batch)
        size += sum(each.nbytes for each in batch[1].values())
        if size >= _AHEAD_BYTES:
            yield from ahead
            ahead, size = [], 0
    yield from ahead
