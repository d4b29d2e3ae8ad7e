"""PB2007 (Badin et al.): 1,109 vowels, syllables, words and sentences from one French man.

Public readers disagree on which lip is which and on the vertical axis, so both are judged here.
"""

import re
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Segment, Track
from p2a_plugin.corpora import listing
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions, Credit, Recording
from p2a_plugin.corpora.folder import read_labels
from p2a_plugin.corpora.geometry import SHORT_NAMES, our_frame
from p2a_plugin.formats.number_rows import read_number_rows

CREDIT = Credit("PB2007", "CC BY-SA", "Badin et al., PB2007, Zenodo record 6390598")
_URL, _ARCHIVE = "https://zenodo.org/api/records/6390598/files/{}/content", "PB2007.zip"
SHA256 = "123d3fc2f114ab37724c7f05e00a03ff21d7e815f7f957987e8255f56d73f243"
_NAME = re.compile(r"(.*/)?_(seq|lab|wav16)/item_\d+\.(seq|lab|wav)")
_CHANNELS = tuple(f"{coil}_{axis}" for coil in SHORT_NAMES for axis in "xy")
# The x columns. Each coil's vertical column lies _COILS further on.
_JAW, _TONGUE, _LIPS, _COILS = 0, (3, 2, 1), (4, 5), 6
_RATE, _MM_PER_CM, _JUDGED_FILES = 100, 10, 60
# A lip that follows the jaw this many times as far as the other one does is not the upper lip.
_CLEARLY_MORE = 1.5
_SILENCE = "_", "__"
# The labels that are not IPA already.
_IPA = {
    **{"e^": "ɛ", "o^": "ɔ", "x": "ø", "x^": "œ", "q": "ə", "h": "ɥ", "r": "ʁ", "g": "ɡ"},
    **{"s^": "ʃ", "z^": "ʒ", "a~": "ɑ̃", "e~": "ɛ̃", "o~": "ɔ̃", "x~": "œ̃"},
}


def find(options: CorpusOptions) -> Corpus:
    root = listing.download_root(options, "PB2007")
    (speaker,) = listing.chosen_speakers(options.speakers, ["pb"], root)

    def wanted(name: str) -> bool:
        return _NAME.fullmatch(name) is not None and "__MACOSX" not in name

    present = listing.files_below(root, options.work_dir)
    files = [path for path in present if wanted(path.as_posix())] or listing.unpacked(
        listing.fetched(root, present, _ARCHIVE, _URL, options, SHA256), options, wanted
    )
    ema, labels, audio = (listing.by_id(files, suffix) for suffix in (".seq", ".lab", ".wav"))
    if not ema:
        raise UserError(f"{root}: found no file like _seq/item_0001.seq.")
    owners = dict.fromkeys(ema, speaker)
    recordings, problems = listing.match(root, owners, ema, labels=labels, audio=audio)
    judged = tuple(paths[0] for paths in ema.values())[:: -(-len(ema) // _JUDGED_FILES)]
    reader = partial(_read_ema, judged)
    return Corpus(recordings, {}, reader, _read_labels, problems, phone_set="ipa", silence=_SILENCE)


def _read_labels(recording: Recording) -> list[Segment] | None:
    segments = read_labels(recording, silence=_SILENCE)
    return segments and [replace(old, phone=_IPA.get(old.phone, old.phone)) for old in segments]


def _read_mm(path: Path) -> np.ndarray:
    return read_number_rows(path, 2 * _COILS, "12 PAR01", "#") * _MM_PER_CM


def _read_ema(judged: tuple[Path, ...], recording: Recording) -> Track:
    mm, (columns, factors) = _read_mm(recording.ema), _layout(judged)
    note = (
        f"PB2007: the {'first' if columns[-2] == _LIPS[0] else 'second'} lip is the lower one, "
        f"and z points {'up' if factors[1] > 0 else 'down'}."
    )
    times = np.arange(len(mm)) / _RATE
    return Track(recording.ema, times, mm[:, columns] * factors, _CHANNELS, notes=(note,))


@cache
def _layout(files: tuple[Path, ...]) -> tuple[list[int], np.ndarray]:
    """Return the column of each of our channels, and its sign."""
    recordings, folder = listing.sound_ones(_read_mm, files), files[0].parent
    heights = np.concatenate([(mm - mm.mean(0))[:, _COILS:] for mm in recordings])
    following = {lip: np.nansum(heights[:, lip] * heights[:, _JAW]) for lip in _LIPS}
    level = np.nanmean([mm.mean(0)[_COILS:] for mm in recordings], 0)
    lower, upper = sorted(_LIPS, key=lambda lip: abs(level[lip] - level[_JAW]))
    if not following[lower] > max(following[upper] / _CLEARLY_MORE, 0):
        raise UserError(
            f"{folder}: the lip that lies nearer the jaw is not the one that moves with it, so "
            "the lips cannot be told apart."
        )
    columns = [coil + axis for coil in (*_TONGUE, _JAW, upper, lower) for axis in (0, _COILS)]
    factors = our_frame(_CHANNELS, [mm[:, columns] for mm in recordings], folder, mm_per_unit=1)
    if factors[0] < 0:
        raise UserError(f"{folder}: x grows toward the front, against the corpus's description.")
    return columns, factors
