"""The utterances that a command line names: label files, audio files, folders and scp lists."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, filterfalse
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_lines
from p2a_plugin.corpora.listing import LABEL_SUFFIXES, by_id, utterance_id, with_ctm_ids
from p2a_plugin.formats.audio import AUDIO_SUFFIXES
from p2a_plugin.formats.compressed import is_compressed, is_our_film
from p2a_plugin.formats.labels import is_transcript

_LABELS = tuple(suffix for group in LABEL_SUFFIXES for suffix in group)
_KINDS = f"TextGrid, lab, CTM or audio ({' '.join(AUDIO_SUFFIXES)})"


@dataclass(frozen=True)
class Input:
    name: str
    labels: Path | None = None
    audio: Path | None = None

    def beside(self, *suffixes: str) -> Path | None:
        """Return a file of the same name beside this utterance's, but no transcript or film."""
        stems = (path.parent / path.stem for path in (self.labels, self.audio) if path)
        spellings = [form for usual in suffixes for form in (usual, usual.upper(), usual.lower())]
        files = (Path(f"{stem}{suffix}") for stem in stems for suffix in spellings)
        usable = (file for file in files if file.is_file() and not is_our_film(file))
        return next((file for file in usable if not is_transcript(file)), None)


def find_inputs(paths: Iterable[Path]) -> tuple[list[Input], list[str]]:
    """Return the utterances and the faults. Labels and audio of one id are one utterance."""
    files: dict[str, dict[Path, Path]] = defaultdict(dict)
    faults: list[str] = []
    for path in paths:
        try:
            for name, file in list(_named_files(path)):
                files[name].setdefault(file.resolve(), file)
        except UserError as error:
            faults.append(str(error))
    inputs = []
    for name, distinct in files.items():
        # A transcript with nothing else stays, so that reading it says what is wrong.
        kept = list(distinct.values())
        kept = [file for file in kept if len(kept) == 1 or not is_transcript(file)] or kept
        audio = [file for file in kept if file.suffix.lower() in AUDIO_SUFFIXES]
        labels = [file for file in kept if file not in audio]
        if len(rivals := max(labels, audio, key=len)) > 1:
            faults.append(f"{rivals[0]} and {rivals[1]} would both be written as {name}.")
        elif Path(name).name != name or name.startswith("."):
            faults.append(f"The id {name!r} cannot be a file's name.")
        else:
            inputs.append(Input(name, next(iter(labels), None), next(iter(audio), None)))
    return inputs, faults


def _named_files(path: Path) -> Iterator[tuple[str, Path]]:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    if path.suffix.lower() == ".scp":
        yield from _listed(path)
        return
    files = list(filterfalse(is_our_film, path.iterdir())) if path.is_dir() else [path]
    kinds = [found for suffixes in LABEL_SUFFIXES if (found := by_id(files, *suffixes))]
    timed = (kind for kind in kinds if not all(map(is_transcript, chain(*kind.values()))))
    labels = with_ctm_ids(next(chain(timed, kinds), {}))
    audio = by_id(files, *AUDIO_SUFFIXES)
    if not labels and not audio:
        raise UserError(f"{path}: expected {_KINDS} files, a folder of them, or an scp.")
    yield from ((name, file) for name in labels for file in labels[name])
    # Audio is often kept in two formats, and any lossless one will do.
    yield from ((name, min(copies, key=is_compressed)) for name, copies in audio.items())


def _listed(scp: Path) -> Iterator[tuple[str, Path]]:
    if not (lines := read_lines(scp)):
        raise UserError(f"{scp}: lists no files.")
    for line in lines:
        name, *location = line.split(maxsplit=1)
        file = Path(*location)
        if file.suffix.lower() not in (*_LABELS, *AUDIO_SUFFIXES):
            raise UserError(f"{scp}: {name} must name a {_KINDS} file. Commands are not run.")
        yield utterance_id(name), file
