"""The choice of a label file's reader, by its suffix."""

from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Segment
from p2a_plugin.formats.ctm import read_ctm
from p2a_plugin.formats.labels import checked_segments, read_lab
from p2a_plugin.formats.textgrid import read_textgrid


def read_label_file(path: Path, tier: str | None = None, name: str | None = None) -> list[Segment]:
    """Read timed phones. `tier` picks a TextGrid's tier, and `name` a CTM file's utterance."""
    if path.suffix.lower() == ".textgrid":
        return read_textgrid(path, tier)
    if path.suffix.lower() != ".ctm":
        return read_lab(path)
    utterances = read_ctm(path)
    name = name or path.stem
    if name not in utterances and len(utterances) > 1:
        raise UserError(f"{path}: holds {len(utterances)} utterances, and none has the id {name}.")
    name = name if name in utterances else next(iter(utterances))
    return checked_segments(utterances[name], f"{path}, {name}")
