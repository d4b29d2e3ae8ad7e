"""mngu0, day 1 (Richmond, Hoole and King, 2011): an hour of one British English speaker."""

import os
from dataclasses import replace
from pathlib import Path

from p2a_plugin.corpora.corpus import Corpus, CorpusOptions
from p2a_plugin.corpora.listing import by_id, match, read_lists
from p2a_plugin.errors import UserError
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.labels import read_esps
from p2a_plugin.formats.records import Track

_COILS = {
    "T3": "tongue_dorsum",
    "T2": "tongue_body",
    "T1": "tongue_tip",
    "jaw": "jaw",
    "upperlip": "upper_lip",
    "lowerlip": "lower_lip",
}
# px is sideways.
_CHANNELS = {
    f"{coil}_{theirs}": f"{name}_{ours}"
    for coil, name in _COILS.items()
    for theirs, ours in (("py", "x"), ("pz", "y"))
}
_MM_PER_CM = 10
_LISTS = {"train": "trainfiles", "valid": "validationfiles", "test": "testfiles"}
_HOW_TO_GET = (
    "Ask for the corpus at http://www.mngu0.org and unpack these packages into one folder: "
    "mngu0_s1_ema_basic_1.1.0, mngu0_s1_lab_1.1.1, mngu0_s1_wav_16kHz_1.1.0 and "
    "mngu0_s1_ema_filesets. Then set MNGU0 to that folder, in db.sh or in the environment."
)


def find(options: CorpusOptions) -> Corpus:
    root = options.root
    if root is None:
        raise UserError(f"MNGU0 is not set. {_HOW_TO_GET}")
    if not root.is_dir():
        raise UserError(f"{root}: no such folder (MNGU0). {_HOW_TO_GET}")
    files = [
        Path(parent, name) for parent, _, names in os.walk(root, followlinks=True) for name in names
    ]
    texts, labels = by_id(files, ".txt"), by_id(files, ".lab")
    ema = by_id((path for path in files if path.suffix == ".ema" and _is_basic(path)), ".ema")
    wanted: dict[str, object] = {"basic .ema files": ema, ".lab files": labels}
    wanted |= {f"{stem}.txt": texts.get(stem) for stem in _LISTS.values()}
    if absent := [what for what, found in wanted.items() if not found]:
        raise UserError(f"{root}: found no {', no '.join(absent)}. {_HOW_TO_GET}")

    lists = read_lists({name: texts[stem][0] for name, stem in _LISTS.items()})
    recordings = match(root, set().union(*lists.values()), ema, labels, by_id(files, ".wav"))
    return Corpus("mngu0_s1", recordings, lists, _read_ema, read_esps)


def _is_basic(path: Path) -> bool:
    """The normalised package has the same file names, but is trimmed and so fits no labels."""
    with path.open("rb") as stream:
        return b" T1_x" not in stream.read(4096)


def _read_ema(path: Path) -> Track:
    track = read_est(path).select(list(_CHANNELS))
    return replace(track, values=track.values * _MM_PER_CM, channels=tuple(_CHANNELS.values()))
