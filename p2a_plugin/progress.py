"""Progress bars, drawn only on a terminal and only for work that takes a while."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def progress[T](items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    return tqdm(items, title, total, leave=False, file=sys.__stderr__, disable=None, delay=1)
