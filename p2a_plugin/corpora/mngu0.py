"""mngu0, day 1 (Richmond, Hoole and King, 2011): an hour of one British English speaker.

The basic packages hold untrimmed positions, labels and audio. The normalised ones hold trimmed
positions and LSFs, as Richmond (2009) used them. The two kinds are never mixed.
"""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from p2a_plugin.corpora.corpus import Corpus, CorpusOptions
from p2a_plugin.corpora.listing import by_id, match, read_lists
from p2a_plugin.errors import UserError
from p2a_plugin.features.normalise import Normaliser
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.files import read_text
from p2a_plugin.formats.labels import read_esps
from p2a_plugin.formats.records import Track

# Our name, the basic package's, and the normalised one's.
_COILS = (
    ("tongue_dorsum", "T3", "T3"),
    ("tongue_body", "T2", "T2"),
    ("tongue_tip", "T1", "T1"),
    ("jaw", "jaw", "JAW"),
    ("upper_lip", "upperlip", "UL"),
    ("lower_lip", "lowerlip", "LL"),
)
_CHANNELS = tuple(f"{coil}_{axis}" for coil, _, _ in _COILS for axis in "xy")
# px is sideways.
_BASIC_CHANNELS = [f"{coil}_{axis}" for _, coil, _ in _COILS for axis in ("py", "pz")]
_NORMALISED_CHANNELS = [f"{coil}_{axis}" for _, _, coil in _COILS for axis in "xy"]
_MM_PER_CM = 10
_LISTS = {"train": "trainfiles", "valid": "validationfiles", "test": "testfiles"}
_STATISTICS = "ema_means", "ema_stds"
_HOW_TO_GET = (
    "Ask for the corpus at http://www.mngu0.org and unpack these packages into one folder: {}. "
    "Then set MNGU0 to that folder, in db.sh or in the environment."
)
_GET_BASIC = _HOW_TO_GET.format(
    "mngu0_s1_ema_basic_1.1.0, mngu0_s1_lab_1.1.1, mngu0_s1_wav_16kHz_1.1.0 and "
    "mngu0_s1_ema_filesets"
)
_GET_NORMALISED = _HOW_TO_GET.format("mngu0_s1_ema_norm_1.0.1 and mngu0_s1_lsf_norm_1.0.1")


def find(options: CorpusOptions) -> Corpus:
    """The basic packages, or the normalised ones if they are all there is."""
    root, files = _list_files(options, _GET_BASIC)
    texts, labels = by_id(files, ".txt"), by_id(files, ".lab")
    ema = by_id((path for path in files if path.suffix == ".ema" and _is_basic(path)), ".ema")
    if not ema and by_id(files, ".lsf"):
        return find_normalised(options)
    wanted: dict[str, object] = {"basic .ema files": ema, ".lab files": labels}
    _require(
        root, wanted | {f"{stem}.txt": texts.get(stem) for stem in _LISTS.values()}, _GET_BASIC
    )

    lists = read_lists({name: texts[stem][0] for name, stem in _LISTS.items()})
    ids = set().union(*lists.values())
    recordings = match(root, ids, ema, labels=labels, audio=by_id(files, ".wav"))
    return Corpus("mngu0_s1", recordings, lists, _read_basic, read_esps)


def find_normalised(options: CorpusOptions) -> Corpus:
    root, files = _list_files(options, _GET_NORMALISED)
    texts, lsf = by_id(files, ".txt"), by_id(files, ".lsf")
    ema = by_id((path for path in files if path.suffix == ".ema" and not _is_basic(path)), ".ema")
    wanted: dict[str, object] = {"normalised .ema files": ema, ".lsf files": lsf}
    wanted |= {f"norm_parms/{stem}.txt": texts.get(stem) for stem in _STATISTICS}
    _require(root, wanted, _GET_NORMALISED)

    if all(stem in texts for stem in _LISTS.values()):
        lists = read_lists({name: texts[stem][0] for name, stem in _LISTS.items()})
    else:
        lists = _split_by_number(root, sorted(ema))
    statistics = tuple(texts[stem][0] for stem in _STATISTICS)
    mean, std = (_read_statistic(path) * _MM_PER_CM for path in statistics)
    if (std <= 0).any():
        raise UserError(f"{statistics[1]}: a standard deviation is not above 0.")
    recordings = match(root, set().union(*lists.values()), ema, lsf=lsf)
    read_ema = partial(_read_normalised, Normaliser(mean, std))
    return Corpus("mngu0_s1", recordings, lists, read_ema, read_esps, other_files=statistics)


def _list_files(options: CorpusOptions, advice: str) -> tuple[Path, list[Path]]:
    root = options.root
    if root is None:
        raise UserError(f"MNGU0 is not set. {advice}")
    if not root.is_dir():
        raise UserError(f"{root}: no such folder (MNGU0). {advice}")
    walk = os.walk(root, followlinks=True)
    return root, [Path(parent, name) for parent, _, names in walk for name in names]


def _require(root: Path, wanted: dict[str, object], advice: str) -> None:
    if absent := [what for what, found in wanted.items() if not found]:
        raise UserError(f"{root}: found no {', no '.join(absent)}. {advice}")


def _is_basic(path: Path) -> bool:
    """The normalised package has the same file names, but is trimmed and so fits no labels."""
    with path.open("rb") as stream:
        return b" T1_x" not in stream.read(4096)


def _split_by_number(root: Path, ids: list[str]) -> dict[str, list[str]]:
    """The paper's rule: every tenth utterance is held out, for validation and test in turn."""
    lists: dict[str, list[str]] = {name: [] for name in _LISTS}
    for each in ids:
        if not (number := each.rpartition("_")[2]).isdecimal():
            raise UserError(f"{root}: {each} ends in no number. Add mngu0_s1_ema_filesets.")
        lists[{10: "valid", 0: "test"}.get(int(number) % 20, "train")].append(each)
    if empty := [name for name, members in lists.items() if not members]:
        raise UserError(f"{root}: too few normalised .ema files for a {empty[0]} set.")
    return lists


def _read_statistic(path: Path) -> np.ndarray:
    """The positions' values, in cm. Those of the deltas follow them."""
    try:
        values = np.array(read_text(path).split(), float)
    except ValueError as error:
        raise UserError(f"{path}: expected only numbers: {error}.") from None
    if len(values) not in (len(_CHANNELS), 3 * len(_CHANNELS)) or not np.isfinite(values).all():
        raise UserError(f"{path}: expected {3 * len(_CHANNELS)} finite numbers.")
    return values[: len(_CHANNELS)]


def _read_basic(path: Path) -> Track:
    track = read_est(path).select(_BASIC_CHANNELS)
    return replace(track, values=track.values * _MM_PER_CM, channels=_CHANNELS)


def _read_normalised(normaliser: Normaliser, path: Path) -> Track:
    track = read_est(path).select(_NORMALISED_CHANNELS)
    return replace(track, values=normaliser.to_mm(track.values), channels=_CHANNELS)
