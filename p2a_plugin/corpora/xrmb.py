"""The Wisconsin X-ray microbeam database (Westbury, 1994), from a local copy.

Gold pellets take the place of coils. A record holds one task: words, sentences or a passage.
"""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Track
from p2a_plugin.corpora import listing
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions, Credit, Recording, Unusable
from p2a_plugin.corpora.folder import read_labels
from p2a_plugin.formats.number_rows import read_number_rows

CREDIT = Credit(
    "X-ray microbeam",
    "",
    "Westbury, X-ray Microbeam Speech Production Database User's Handbook, 1994",
)
# The speaker, and the record: its task, and any repeat.
_NAME = re.compile(r".*/(JW\d+)/(?:[^/]+/)?(tp\d+(?:_\d+)?\.(?:txy|wav|textgrid)|pal\.dat)", re.I)
_PELLETS = "upper_lip lower_lip tongue_tip tongue_blade tongue_body tongue_dorsum jaw molar".split()
_CHANNELS = tuple(f"{pellet}_{axis}" for pellet in _PELLETS for axis in "xy")
_MISSING, _SECONDS_PER_UNIT = 1_000_000, 1e-6
# From micrometres with x toward the front.
_TO_OUR_MM = np.array([-0.001, 0.001])
_HOW_TO_GET = (
    "Get the database from https://berkeley.box.com/v/xray-microbeam-database-data, unpack it, and "
    "set XRMB to the folder that holds JW11 and the other speakers, in db.sh or in the environment."
)


def find(options: CorpusOptions) -> Corpus:
    root = listing.existing_root(options, "XRMB", _HOW_TO_GET)
    files: dict[str, dict[str, list[Path]]] = {".txy": {}, ".wav": {}, ".textgrid": {}, ".dat": {}}
    for path in listing.files_below(root, options.work_dir):
        if fits := _NAME.fullmatch(path.absolute().as_posix()):
            name = f"{fits[1].upper()}_{path.stem.lower()}"
            files[path.suffix.lower()].setdefault(name, []).append(path)
    ema, audio, labels, traces = files.values()
    if not ema:
        raise UserError(f"{root}: found no file like JW11/tp005.txy. {_HOW_TO_GET}")
    owners = {name: name.partition("_")[0] for name in ema}
    speakers = listing.chosen_speakers(options.speakers, set(owners.values()), root)
    chosen = {name: speaker for name, speaker in owners.items() if speaker in speakers}
    chosen, unused = listing.labelled_where_possible(chosen, labels)
    matched, problems = listing.match(root, chosen, ema, labels=labels, audio=audio)
    palates = {who: traces[f"{who}_pal"][0] for who in speakers if f"{who}_pal" in traces}
    return Corpus(
        {name: replace(record, sentence=name.split("_")[1]) for name, record in matched.items()},
        {},
        _read_ema,
        partial(read_labels, tier=options.tier),
        problems,
        unused=unused,
        why_unused="Without labels",
        other_files=tuple(palates.values()),
        phone_set="arpabet",
        palates={speaker: _read_palate(path) for speaker, path in palates.items()},
    )


def _in_mm(values: np.ndarray) -> np.ndarray:
    """Return [rows, points, 2] mm from rows of x and y. A point lacks both values or neither."""
    points = values.reshape(len(values), -1, 2)
    return np.where((np.abs(points) == _MISSING).any(2, keepdims=True), np.nan, points * _TO_OUR_MM)


def _read_ema(recording: Recording) -> Track:
    rows = read_number_rows(recording.ema, 1 + len(_CHANNELS))
    if np.isnan(mm := _in_mm(rows[:, 1:])).all():
        raise Unusable(f"{recording.ema}: no pellet was tracked")
    return Track(recording.ema, rows[:, 0] * _SECONDS_PER_UNIT, mm.reshape(len(mm), -1), _CHANNELS)


def _read_palate(path: Path) -> np.ndarray:
    """Return [points, 2] mm, from front to back."""
    points = _in_mm(read_number_rows(path, 2))[:, 0]
    points = points[np.isfinite(points).all(1)]
    if len(points) < 2 or not 10 < np.ptp(points[:, 0]) < 150:
        raise UserError(f"{path}: not a palate of 10 to 150 mm, given in micrometres.")
    return points[points[:, 0].argsort(kind="stable")]
