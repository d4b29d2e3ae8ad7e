"""USC-TIMIT's `.trans` labels: lines of `start,end,phone,word,TEXT,sentence number`."""

from collections import defaultdict
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import cached_by_file, read_text
from p2a_plugin.core.records import Segment
from p2a_plugin.formats.labels import seconds


@cached_by_file
def read_trans(path: Path) -> dict[int, list[Segment]]:
    """Return each sentence's phones by its number, without those that last no time."""
    sentences = defaultdict(list)
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        where, cells = (
            f"{path}, line {line_number}",
            [cell.strip(' \t"') for cell in line.split(",")],
        )
        if not any(cells):
            continue
        if len(cells) < 6 or not (cells[-1].isdecimal() or cells[2] == "sil"):
            raise UserError(f"{where}: expected `start,end,phone,word,text,number`.")
        start, end = (seconds(cell, where) for cell in cells[:2])
        if cells[-1].isdecimal() and not end <= start:
            sentences[int(cells[-1])].append(Segment(start, end, cells[2]))
    return dict(sentences)
