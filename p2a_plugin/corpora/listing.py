"""Matching a corpus's files with each other and with its lists of ids."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from p2a_plugin.corpora.corpus import Recording
from p2a_plugin.errors import UserError, first_few
from p2a_plugin.formats.files import read_lines

type _Files = Mapping[str, list[Path]]

AUDIO_SUFFIXES = ".wav", ".flac", ".sph"
_SUFFIXES = {
    "EMA": (".csv", ".ema"),
    "label": (".textgrid", ".lab"),
    "audio": AUDIO_SUFFIXES,
}


def utterance_id(stem: str) -> str:
    """Kaldi's tables allow no space in an id, and macOS spells accents its own way."""
    return "_".join(unicodedata.normalize("NFC", stem).split())


def by_id(files: Iterable[Path], *suffixes: str) -> dict[str, list[Path]]:
    """The files that have one of the lower-case suffixes. Hidden files are passed over."""
    found = defaultdict(list)
    for path in sorted(files):
        if path.suffix.lower() in suffixes and not path.name.startswith("."):
            found[utterance_id(path.stem)].append(path)
    return dict(found)


def read_lists(paths: Mapping[str, Path]) -> dict[str, list[str]]:
    """The ids of each set. A list may give file names in place of ids."""
    lists, listed_in = {}, dict[str, Path]()
    for name, path in paths.items():
        lines = [line for line in read_lines(path) if not line.startswith("#")]
        lists[name] = sorted({_listed_id(line) for line in lines})
        if not lists[name]:
            raise UserError(f"{path}: no ids.")
        for each in lists[name]:
            if listed_in.setdefault(each, path) != path:
                raise UserError(f"{path}: {each} is also in {listed_in[each]}.")
    return lists


def _listed_id(line: str) -> str:
    path = Path(line)
    is_file_name = any(path.suffix.lower() in suffixes for suffixes in _SUFFIXES.values())
    return utterance_id(path.stem if is_file_name else line)


def match(
    root: Path,
    ids: Iterable[str],
    ema: _Files,
    labels: _Files | None = None,
    audio: _Files | None = None,
    lsf: _Files | None = None,
) -> dict[str, Recording]:
    """One recording an id. Each kind of file that is given must be complete, except the audio."""
    names = sorted(ids)
    for kind, files in ("EMA", ema), ("label", labels), ("LSF", lsf):
        if files is None:
            continue
        if absent := [name for name in names if not files.get(name)]:
            raise UserError(f"{root}: no {kind} file for {first_few(absent)}.")
        for name in names:
            if len(files[name]) > 1:
                paths = first_few(map(str, files[name]))
                raise UserError(f"{root}: {name} has more than one {kind} file: {paths}.")

    def first(files: _Files | None, name: str) -> Path | None:
        return files[name][0] if files and name in files else None

    return {
        name: Recording(name, ema[name][0], *(first(each, name) for each in (labels, audio, lsf)))
        for name in names
    }
