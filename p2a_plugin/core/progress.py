"""Progress bars, drawn only on a terminal and only for work that takes a while."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any


def progress[T](items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    if not (sys.__stderr__ and sys.__stderr__.isatty()):
        return items
    from tqdm import tqdm

    return tqdm(items, title, total, leave=False, file=sys.__stderr__, delay=1)


def byte_progress(blocks: Iterable[bytes], title: str, done: int, total: int) -> Iterator[bytes]:
    from tqdm import tqdm

    units: dict[str, Any] = {"unit": "B", "unit_scale": True, "initial": done}
    with tqdm(desc=title, total=total or None, file=sys.__stderr__, disable=None, **units) as bar:
        for block in blocks:
            yield block
            bar.update(len(block))
