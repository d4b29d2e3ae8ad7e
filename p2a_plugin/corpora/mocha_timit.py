"""MOCHA-TIMIT (Wrench, 1999): 460 sentences from each of several English speakers.

Only fsew0 and msak0 were checked by its makers. It is free for research and education, as long
as its licence stays with the data.
"""

import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Track
from p2a_plugin.corpora import listing
from p2a_plugin.corpora.corpus import SETS, Corpus, CorpusOptions, Credit, Recording
from p2a_plugin.corpora.folder import read_labels
from p2a_plugin.corpora.listing import by_id
from p2a_plugin.formats.est import read_est

CREDIT = Credit(
    "MOCHA-TIMIT",
    "research and education only (Alan Wrench, Queen Margaret University College)",
    "Wrench, the MOCHA-TIMIT articulatory database, 1999",
)
_URL, _LICENCE = "https://data.cstr.ed.ac.uk/mocha/{}", "LICENCE.txt"
_CHECKED = "fsew0", "msak0"
_UNCHECKED = "faet0 falh0 ffes0 fjmw0 mjjn0 mkxr0 ss240402".split()
_ARCHIVES = {
    **{speaker: f"{speaker}_v1.1.tar.gz" for speaker in _CHECKED},
    "maps0": "maps0.tar.gz",
    **{speaker: f"unchecked/{speaker}.tar.gz" for speaker in _UNCHECKED},
}
_WITHOUT_VELUM, _SENTENCES = ("maps0", "mjjn0"), 460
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
    root = listing.download_root(options, "MOCHA_TIMIT")
    speakers = listing.chosen_speakers(options.speakers or _CHECKED[:1], _ARCHIVES, root)
    files = [path for speaker in speakers for path in _files(root, speaker, options)]
    ema, labels = by_id(files, ".ema"), by_id(files, ".lab")
    ids = {name: name.partition("_")[0] for name in ema.keys() | labels.keys()}
    # The further speakers have gaps, which in a checked speaker's files are a damaged copy's.
    checked = {name: speaker for name, speaker in ids.items() if speaker in _CHECKED}
    further = {name: ids[name] for name in ema if name not in checked}
    further, unused = listing.labelled_where_possible(further, labels)
    audio = by_id(files, ".wav")
    recordings, problems = listing.match(root, checked | further, ema, labels=labels, audio=audio)
    if len(speakers) > 1 or further:
        recordings = {
            name: replace(recording, sentence=name.partition("_")[2])
            for name, recording in recordings.items()
        }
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
        unused=unused,
        why_unused="Without labels",
        published_as=None if further else "mocha_timit",
        silence=_SILENCE,
    )


def _files(root: Path, speaker: str, options: CorpusOptions) -> list[Path]:
    """A speaker's files: loose ones, else those of its archive, which is fetched if need be."""

    def wanted(name: str) -> bool:
        fits = re.fullmatch(rf"{speaker}_(\d+)\.(ema|lab|wav)", Path(name).name)
        return fits is not None and int(fits[1]) <= _SENTENCES

    present, name = listing.files_below(root, options.work_dir), _ARCHIVES[speaker]
    if loose := [path for path in present if wanted(path.name)]:
        return loose
    if all(path.name != Path(name).name for path in present):
        listing.fetched(root, (), _LICENCE, _URL, options)
    if not (archive := listing.fetched(root, present, name, _URL, options)).exists():
        return []
    if not (files := [p for p in listing.unpacked(archive, options, wanted) if wanted(p.name)]):
        raise UserError(f"{archive}: holds no file like {speaker}_001.ema.")
    if options.may_write and (licence := archive.with_name(_LICENCE)).exists():
        shutil.copyfile(licence, listing.unpacked_folder(archive, options) / _LICENCE)
    return files


def _read_ema(recording: Recording) -> Track:
    coils = [coil for coil in _COILS if coil != "velum" or recording.speaker not in _WITHOUT_VELUM]
    theirs = [f"{_COILS[coil]}_{axis}" for coil in coils for axis in "xy"]
    track = read_est(recording.ema).select(theirs)
    ours = tuple(f"{coil}_{axis}" for coil in coils for axis in "xy")
    return replace(track, values=track.values * _MM_PER_UNIT, channels=ours)
