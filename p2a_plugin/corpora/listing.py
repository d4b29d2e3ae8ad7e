"""Finding a corpus's files, and matching them with each other and with its lists of ids."""

import filecmp
import hashlib
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from p2a_plugin.core.archives import download, unpack, zip_members
from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.files import read_lines
from p2a_plugin.corpora.corpus import CorpusOptions, Problem, Recording
from p2a_plugin.formats import audio
from p2a_plugin.formats.compressed import is_compressed
from p2a_plugin.formats.ctm import read_ctm

type Files = Mapping[str, list[Path]]

# In groups: a folder's first group that has any files is the one that is read.
EMA_SUFFIXES = (".csv", ".ema"), (".pos", ".tsv", ".mat", ".npy")
LABEL_SUFFIXES = (".textgrid",), (".lab",), (".ctm",)
AUDIO_SUFFIXES = (audio.AUDIO_SUFFIXES,)
_SUFFIXES = {
    suffix for group in (*EMA_SUFFIXES, *LABEL_SUFFIXES, *AUDIO_SUFFIXES) for suffix in group
}


def utterance_id(stem: str) -> str:
    """Make an id without spaces, which Kaldi forbids, and with one spelling of each accent."""
    return "_".join(unicodedata.normalize("NFC", stem).split())


def existing_root(options: CorpusOptions, variable: str, advice: str) -> Path:
    if options.root is None:
        raise UserError(f"{variable} is not set. {advice}")
    if not options.root.is_dir():
        raise UserError(f"{options.root}: no such folder ({variable}). {advice}")
    return options.root


def download_root(options: CorpusOptions, variable: str) -> Path:
    if options.root is None:
        raise UserError(f"Name a folder for the corpus with {variable} or --corpus_dir DIR.")
    return options.root


def address(form: str, name: str, options: CorpusOptions) -> str:
    """Return a file's URL: below the mirror if there is one, and else `form` with its name."""
    return f"{options.url.rstrip('/')}/{name}" if options.url else form.format(name)


def fetched(
    root: Path,
    present: Iterable[Path],
    name: str,
    url_form: str,
    options: CorpusOptions,
    sha256: str | None = None,
) -> Path:
    """Return the file of this name among those `present`, or else download it to `root`."""
    file_name = Path(name).name
    path = next((path for path in present if path.name == file_name), root / file_name)
    if options.may_write:
        download(address(url_form, name, options), path, sha256)
    return path


def unpacked(
    archive: Path, options: CorpusOptions, wanted: Callable[[str], bool], choice: Sequence[str] = ()
) -> list[Path]:
    """List an archive's wanted members as files. `choice` is what `wanted` depends on."""
    folder = unpacked_folder(archive, options, choice)
    if options.may_write:
        unpack(archive, folder, wanted)
    return files_below(folder)


def sound_ones[T](read: Callable[[Path], T], files: Sequence[Path]) -> list[T]:
    """Read the files that can be read. If none can, the first one's error is raised."""
    results = []
    for path in files:
        with suppress(UserError, OSError):
            results.append(read(path))
    return results or [read(files[0])]


def labelled_where_possible(
    speakers: Mapping[str, str], labels: Files
) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return each id's speaker, and the ids left out since only others of theirs have labels."""
    labelled = {speaker for name, speaker in speakers.items() if name in labels}
    kept = {name: who for name, who in speakers.items() if name in labels or who not in labelled}
    return kept, tuple(sorted(speakers.keys() - kept.keys()))


def files_below(root: Path, skip: Path | None = None) -> list[Path]:
    """List the files at any depth and through links, except hidden ones and those in `skip`."""
    found, seen = [], {skip.resolve()} if skip else set()
    for parent, folders, names in os.walk(root, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        found += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return found


def unpacked_folder(archive: Path, options: CorpusOptions, members: Sequence[str] = ()) -> Path:
    """Name the folder for an archive's members. It changes when they or the archive do."""
    status = archive.stat()
    mark = hashlib.sha256(repr((status.st_size, status.st_mtime_ns, members)).encode()).hexdigest()
    return options.work_dir / f"{archive.name}.{mark[:8]}"


def files_with_zips(
    root: Path, options: CorpusOptions, wanted: Callable[[str], bool]
) -> list[Path]:
    """List the files below `root`, and unpack the wanted members of zips if they are absent."""
    files = files_below(root, options.work_dir)
    zips = [path for path in files if path.suffix.lower() == ".zip"]
    loose = {(path.name, path.stat().st_size) for path in files if zips and wanted(path.name)}
    for archive in zips:
        members = {(Path(name).name, size) for name, size in zip_members(archive).items()}
        if any(wanted(name) and not name.startswith(".") for name, _ in members - loose):
            folder = unpacked_folder(
                archive, options, sorted(name for name, _ in members if wanted(name))
            )
            if options.may_write:
                unpack(archive, folder, lambda name: wanted(Path(name).name))
            files += files_below(folder)
    return files


def by_id(files: Iterable[Path], *suffixes: str) -> dict[str, list[Path]]:
    """The files that have one of the lower-case suffixes. Hidden files are passed over."""
    found = defaultdict(list)
    for path in sorted(files):
        if path.suffix.lower() in suffixes and not path.name.startswith("."):
            found[utterance_id(path.stem)].append(path)
    return dict(found)


def chosen_speakers(wanted: Sequence[str], present: Collection[str], root: Path) -> list[str]:
    if absent := [name for name in wanted if name not in present]:
        held = first_few(sorted(present), 20)
        raise UserError(f"{root}: no speaker {first_few(absent)}. There are: {held}.")
    return list(wanted or sorted(present))


def read_lists(paths: Mapping[str, Path]) -> tuple[dict[str, list[str]], list[Problem]]:
    """The ids of each set. A list may give file names in place of ids."""
    lists, listed_in, problems = {}, dict[str, Path](), []
    for name, path in paths.items():
        lines = [line for line in read_lines(path) if not line.startswith("#")]
        lists[name] = sorted({listed_id(line) for line in lines})
        if not lists[name]:
            problems.append(("", f"{path}: no ids."))
        for utterance_name in lists[name]:
            if listed_in.setdefault(utterance_name, path) != path:
                problems.append(
                    (
                        utterance_name,
                        f"{path}: {utterance_name} is also in {listed_in[utterance_name]}.",
                    )
                )
    return lists, problems


def listed_id(line: str) -> str:
    """Return the id that a list means by an id or by a file's name."""
    path = Path(line)
    return utterance_id(path.stem if path.suffix.lower() in _SUFFIXES else line)


def match(
    root: Path, speakers: Mapping[str, str], ema: Files, **others: Files
) -> tuple[dict[str, Recording], list[Problem]]:
    """A recording for each id in `speakers`. `others` are `labels`, `audio` and `lsf`."""
    recordings, problems = {}, []
    for name in sorted(speakers):
        paths = {}
        for kind, files in ({"ema": ema} | others).items():
            title = {"labels": "label"}.get(kind, kind.upper())
            if not files.get(name):
                if kind in ("ema", "lsf"):
                    problems.append((name, f"{root}: no {title} file for {name}."))
                continue
            paths[kind], *copies = sorted(files[name], key=is_compressed)
            # Audio is often kept in two formats or at two rates, and any lossless one will do.
            if kind != "audio" and not all(
                filecmp.cmp(paths[kind], copy, False) for copy in copies
            ):
                found = first_few(map(str, files[name]))
                problems.append((name, f"{name} has more than one {title} file: {found}."))
        if "ema" in paths:
            recordings[name] = Recording(name, speakers[name], **paths)  # type: ignore[arg-type]
    return recordings, problems


def with_ctm_ids(labels: dict[str, list[Path]]) -> dict[str, list[Path]]:
    """List a CTM file of several utterances under each of their ids."""
    found = defaultdict(list)
    for name, paths in labels.items():
        for path in paths:
            try:
                ids = list(read_ctm(path)) if path.suffix.lower() == ".ctm" else []
            except UserError:
                if len(labels) == 1:
                    raise
                ids = []  # reading it again lists its fault among the others
            for utterance_name in ids if len(ids) > 1 else [name]:
                found[utterance_name].append(path)
    return dict(found)
