"""MOCHA-TIMIT (Wrench, 1999): 460 sentences from each of two British English speakers.

It is free for research and education, as long as its licence stays with the data.
"""

import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from p2a_plugin.core.archives import download, unpack
from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Track
from p2a_plugin.corpora import listing
from p2a_plugin.corpora.corpus import SETS, Corpus, CorpusOptions, Recording
from p2a_plugin.corpora.folder import read_labels
from p2a_plugin.corpora.listing import by_id
from p2a_plugin.formats.est import read_est

_URL, _LICENCE = "https://data.cstr.ed.ac.uk/mocha", "LICENCE.txt"
_SPEAKERS = "fsew0", "msak0"
_COILS = {
    "tongue_dorsum": "td",
    "tongue_body": "tb",
    "tongue_tip": "tt",
    "jaw": "li",
    "upper_lip": "ul",
    "lower_lip": "ll",
    "velum": "v",
}
_MM_PER_UNIT = 0.01
# A corrupt tongue tip, and corrupt audio.
_KNOWN_BAD = "msak0_118", "msak0_268"
_SILENCE = ("breath",)
_SET_BY_LAST_DIGIT = {"2": "valid", "6": "test"}


def find(options: CorpusOptions) -> Corpus:
    if options.root is None:
        raise UserError("Name a folder for MOCHA-TIMIT with --corpus_dir DIR.")
    speakers = listing.chosen_speakers(options.speakers or _SPEAKERS[:1], _SPEAKERS, options.root)
    files = [path for speaker in speakers for path in _files(options.root, speaker, options)]
    ema, labels = by_id(files, ".ema"), by_id(files, ".lab")
    ids = {name: name.partition("_")[0] for name in ema.keys() | labels.keys()}
    recordings, problems = listing.match(
        options.root, ids, ema, labels=labels, audio=by_id(files, ".wav")
    )
    lists = {
        name: [
            recording
            for recording in recordings
            if _SET_BY_LAST_DIGIT.get(recording[-1], "train") == name
        ]
        for name in SETS
    }
    return Corpus(
        recordings,
        lists,
        _read_ema,
        partial(read_labels, silence=_SILENCE),
        problems,
        _KNOWN_BAD,
        published_as="mocha_timit",
        silence=_SILENCE,
    )


def _files(root: Path, speaker: str, options: CorpusOptions) -> list[Path]:
    """A speaker's files: loose ones, else those of its archive, which is fetched if need be."""

    def wanted(name: str) -> bool:
        return re.fullmatch(rf"{speaker}_\d+\.(ema|lab|wav)", Path(name).name) is not None

    present, name = listing.files_below(root, options.work_dir), f"{speaker}_v1.1.tar.gz"
    if loose := [path for path in present if wanted(path.name)]:
        return loose
    archive = next((path for path in present if path.name == name), root / name)
    if options.may_write and not archive.exists():
        for path in root / _LICENCE, archive:
            download(f"{(options.url or _URL).rstrip('/')}/{path.name}", path)
    if not archive.exists():
        return []
    folder = listing.unpacked_folder(archive, options)
    if options.may_write:
        unpack(archive, folder, wanted)
        if (licence := archive.with_name(_LICENCE)).exists():
            shutil.copyfile(licence, folder / _LICENCE)
    if not (files := [path for path in listing.files_below(folder) if wanted(path.name)]):
        raise UserError(f"{archive}: holds no file like {speaker}_001.ema.")
    return files


def _read_ema(recording: Recording) -> Track:
    theirs = [f"{coil}_{axis}" for coil in _COILS.values() for axis in "xy"]
    track = read_est(recording.ema).select(theirs)
    ours = tuple(f"{coil}_{axis}" for coil in _COILS for axis in "xy")
    return replace(track, values=track.values * _MM_PER_UNIT, channels=ours)
