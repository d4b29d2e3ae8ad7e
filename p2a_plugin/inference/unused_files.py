"""What the input folders of a command hold besides the utterances that it reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from p2a_plugin.core.errors import first_few
from p2a_plugin.corpora.listing import EMA_SUFFIXES, utterance_id
from p2a_plugin.formats.labels import is_transcript
from p2a_plugin.formats.simulated import MARK
from p2a_plugin.inference.input_files import Input

_COMPANION_SUFFIXES = ".txt", *chain(*EMA_SUFFIXES)
_LISTS = "train", "valid", "test", "speakers", "conditions"
_CORPUS_FILES = MARK.lower(), "corpus.yaml", *(f"{name}.txt" for name in _LISTS)


def unused_notes(paths: Sequence[Path], inputs: Sequence[Input], out: Path) -> Iterator[str]:
    """Yield a line for each folder among `paths` that holds something unused, grouped by suffix."""
    files = (file for utterance in inputs for file in (utterance.labels, utterance.audio) if file)
    used = {path.resolve() for path in (*files, *paths, out)}
    ids = {utterance.name for utterance in inputs}
    for folder in filter(Path.is_dir, dict.fromkeys(paths)):
        groups = defaultdict(list)
        for path in sorted(folder.iterdir()):
            if path.name.startswith(".") or path.resolve() in used:
                continue
            if path.is_dir():
                groups["/"].append(f"{path.name}/")
            elif not _is_companion(path, ids):
                groups[path.suffix.lower()].append(path.name)
        if groups:
            names = "; ".join(first_few(group, 3) for group in groups.values())
            advice = " A subfolder is read only if you name it." if "/" in groups else ""
            yield f"{folder}: not used: {names}.{advice}"


def _is_companion(path: Path, ids: set[str]) -> bool:
    """Return whether this is a corpus's list, or a used utterance's recording or transcript."""
    if utterance_id(path.stem) in ids:
        return path.suffix.lower() in _COMPANION_SUFFIXES or is_transcript(path)
    return path.name.lower() in _CORPUS_FILES
