"""The utterances that a command line names: label files, audio files, folders and scp lists."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_lines
from p2a_plugin.corpora.listing import LABEL_SUFFIXES, by_id, utterance_id, with_ctm_ids
from p2a_plugin.formats.audio import AUDIO_SUFFIXES

_LABELS = tuple(suffix for group in LABEL_SUFFIXES for suffix in group)
_KINDS = "TextGrid, lab, CTM, WAV, FLAC or SPHERE"


@dataclass(frozen=True)
class Input:
    name: str
    labels: Path | None = None
    audio: Path | None = None

    def beside(self, *suffixes: str) -> Path | None:
        """A file of the same name next to this utterance's own."""
        stems = (path.parent / path.stem for path in (self.labels, self.audio) if path)
        spellings = [n for suffix in suffixes for n in (suffix, suffix.upper(), suffix.lower())]
        found = (Path(f"{stem}{suffix}") for stem in stems for suffix in spellings)
        return next(filter(Path.is_file, found), None)


def find_inputs(paths: Iterable[Path]) -> tuple[list[Input], list[str]]:
    """A label file and an audio file of one id are one utterance. Also returns the faults."""
    files: dict[str, dict[str, dict[Path, Path]]] = defaultdict(lambda: defaultdict(dict))
    faults: list[str] = []
    for path in paths:
        try:
            for name, file in list(_named_files(path)):
                kind = "audio" if file.suffix.lower() in AUDIO_SUFFIXES else "labels"
                files[name][kind].setdefault(file.resolve(), file)
        except UserError as error:
            faults.append(str(error))
    inputs = []
    for name, kinds in files.items():
        if twice := [list(each.values()) for each in kinds.values() if len(each) > 1]:
            faults.append(f"{twice[0][0]} and {twice[0][1]} would both be written as {name}.")
        elif Path(name).name != name or name.startswith("."):
            faults.append(f"The id {name!r} cannot be a file's name.")
        else:
            inputs.append(
                Input(name, **{n: next(iter(each.values())) for n, each in kinds.items()})
            )
    return inputs, faults


def _named_files(path: Path) -> Iterator[tuple[str, Path]]:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    if path.suffix.lower() == ".scp":
        yield from _listed(path)
        return
    files = list(path.iterdir()) if path.is_dir() else [path]
    labels = with_ctm_ids(next(filter(None, (by_id(files, *n) for n in LABEL_SUFFIXES)), {}))
    audio = by_id(files, *AUDIO_SUFFIXES)
    if not labels and not audio:
        raise UserError(f"{path}: expected {_KINDS} files, a folder of them, or an scp.")
    yield from ((name, file) for name, own in labels.items() for file in own)
    # Audio is often kept in two formats, and either will do.
    yield from ((name, own[0]) for name, own in audio.items())


def _listed(scp: Path) -> Iterator[tuple[str, Path]]:
    if not (lines := read_lines(scp)):
        raise UserError(f"{scp}: lists no files.")
    for line in lines:
        name, *location = line.split(maxsplit=1)
        file = Path(*location)
        if file.suffix.lower() not in (*_LABELS, *AUDIO_SUFFIXES):
            raise UserError(f"{scp}: {name} must name a {_KINDS} file. Commands are not run.")
        yield utterance_id(name), file
