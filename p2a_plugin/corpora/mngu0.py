"""mngu0 (Richmond, Hoole and King, 2011): two days of one British English speaker.

The basic packages hold untrimmed positions, labels and audio. The normalised ones hold trimmed
positions and LSFs, as Richmond (2009) used them. The two kinds are never mixed.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_text
from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.records import Track
from p2a_plugin.corpora import listing
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions, Credit, Problem, Recording
from p2a_plugin.corpora.folder import read_labels
from p2a_plugin.corpora.listing import by_id
from p2a_plugin.formats.est import read_est

CREDIT = Credit(
    "mngu0",
    "mngu0's own licence, which its makers give to registered researchers",
    "Richmond, Hoole and King, Interspeech 2011",
)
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
_VELUM = "v", "velum"
_BASIC_COILS = {basic.lower(): ours for ours, basic, _ in _COILS} | dict.fromkeys(_VELUM, "velum")
_HEAD_COILS = "ref", "nose", "head"
_SPEAKER, _NORMALISED_MARK = "mngu0_s1", "t1_x"
_NORMALISED_CHANNELS = [f"{coil}_{axis}" for _, _, coil in _COILS for axis in "xy"]
_MM_PER_CM = 10
_LISTS = {"train": "trainfiles", "valid": "validationfiles", "test": "testfiles"}
_STATISTICS = "ema_means", "ema_stds"
_HOW_TO_GET = (
    "Ask for the corpus at https://homepages.inf.ed.ac.uk/korin/site/research/mngu0/ "
    "and put these packages in one folder, zipped or not: {}. "
    "Then set MNGU0 to that folder, in db.sh or in the environment."
)
_GET_BASIC = _HOW_TO_GET.format(
    "mngu0_s1_ema_basic_1.1.0, mngu0_s1_lab_1.1.1, mngu0_s1_wav_16kHz_1.1.0 and "
    "mngu0_s1_ema_filesets"
)
_GET_NORMALISED = _HOW_TO_GET.format("mngu0_s1_ema_norm_1.0.1 and mngu0_s1_lsf_norm_1.0.1")


def find(options: CorpusOptions) -> Corpus:
    """The basic packages of one day, or the normalised ones if they are all there is."""
    root, files = _list_files(options, _GET_BASIC, lambda name: not name.endswith(".lsf"))
    headers = {path: _channels_in(path) for path in files if path.suffix.lower() == ".ema"}
    basic = [path for path, names in headers.items() if _NORMALISED_MARK not in names]
    if _NORMALISED_MARK in set().union(*headers.values()) and not any(
        headers[path] for path in basic
    ):
        return find_normalised(options)
    # Only day 2 has a coil on the velum.
    day_two = {path for path in basic if headers[path] & {f"{coil}_py" for coil in _VELUM}}
    days = {"day1": [path for path in basic if path not in day_two], "day2": list(day_two)}
    present = [day for day in days if days[day]] or ["day1"]
    day, *more = listing.chosen_speakers(options.speakers or present[:1], present, root)
    if more:
        raise UserError(f"{root}: the two days have different coils. Choose one.")

    texts, labels, ema = by_id(files, ".txt"), by_id(files, ".lab"), by_id(days[day], ".ema")
    wanted: dict[str, object] = {"basic .ema files": ema}
    if day == "day1":
        wanted |= {f"{stem}.txt": texts.get(stem) for stem in _LISTS.values()}
    _require(root, wanted, _GET_BASIC)
    lists, twice = _read_lists(texts) if day == "day1" else ({}, [])
    ids = dict.fromkeys(set().union(*lists.values()) or ema, _SPEAKER)
    recordings, unmatched = listing.match(root, ids, ema, labels=labels, audio=by_id(files, ".wav"))
    key = "mngu0" if day == "day1" else None
    return Corpus(recordings, lists, _read_basic, read_labels, twice + unmatched, published_as=key)


def find_normalised(options: CorpusOptions) -> Corpus:
    root, files = _list_files(options, _GET_NORMALISED, lambda name: not name.endswith(".wav"))
    texts, lsf = by_id(files, ".txt"), by_id(files, ".lsf")
    tracks = (path for path in files if path.suffix.lower() == ".ema")
    ema = by_id((path for path in tracks if _NORMALISED_MARK in _channels_in(path)), ".ema")
    wanted: dict[str, object] = {"normalised .ema files": ema, ".lsf files": lsf}
    wanted |= {f"norm_parms/{stem}.txt": texts.get(stem) for stem in _STATISTICS}
    _require(root, wanted, _GET_NORMALISED)

    listed = all(stem in texts for stem in _LISTS.values())
    lists, twice = _read_lists(texts) if listed else (_split_by_number(root, sorted(ema)), [])
    statistics = tuple(texts[stem][0] for stem in _STATISTICS)
    mean, std = (_read_statistic(path) * _MM_PER_CM for path in statistics)
    if (std <= 0).any():
        raise UserError(f"{statistics[1]}: a standard deviation is not above 0.")
    ids = dict.fromkeys(set().union(*lists.values()), _SPEAKER)
    recordings, unmatched = listing.match(root, ids, ema, lsf=lsf)
    return Corpus(
        recordings,
        lists,
        partial(_read_normalised, Normaliser(mean, std)),
        read_labels,
        twice + unmatched,
        other_files=statistics,
        published_as="mngu0",
    )


def _list_files(
    options: CorpusOptions, advice: str, needed: Callable[[str], bool]
) -> tuple[Path, list[Path]]:
    """Every file below the root, and the corpus's files in those zips that hold `needed` ones."""
    root = listing.existing_root(options, "MNGU0", advice)
    names = "|".join([*_LISTS.values(), *_STATISTICS])
    form = re.compile(rf"mngu0_.*\.(ema|lab|wav|lsf)|({names})\.txt")
    return root, listing.files_with_zips(
        root, options, lambda name: bool(form.fullmatch(name) and needed(name))
    )


def _read_lists(texts: listing.Files) -> tuple[dict[str, list[str]], list[Problem]]:
    return listing.read_lists({name: texts[stem][0] for name, stem in _LISTS.items()})


def _require(root: Path, wanted: dict[str, object], advice: str) -> None:
    if absent := [what for what, found in wanted.items() if not found]:
        raise UserError(f"{root}: found no {', no '.join(absent)}. {advice}")


def _channels_in(path: Path) -> set[str]:
    """Basic and normalised files have the same names, and only their headers tell them apart."""
    with path.open("rb") as stream:
        return set(re.findall(r"channel_\d+\s+(\S+)", stream.read(8192).decode("latin-1").lower()))


def _split_by_number(root: Path, ids: list[str]) -> dict[str, list[str]]:
    """The paper's rule: every tenth utterance is held out, for validation and test in turn."""
    lists: dict[str, list[str]] = {name: [] for name in _LISTS}
    for utterance_name in ids:
        if not (number := utterance_name.rpartition("_")[2]).isdecimal():
            raise UserError(
                f"{root}: {utterance_name} ends in no number. Add mngu0_s1_ema_filesets."
            )
        lists[{10: "valid", 0: "test"}.get(int(number) % 20, "train")].append(utterance_name)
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


def _read_basic(recording: Recording) -> Track:
    """Read the file's coils in mm, apart from those that are fixed to the head."""
    track = read_est(recording.ema)
    held = [name[:-3] for name in track.channels if name.endswith("_py")]
    coils = [coil for coil in held if not coil.lower().startswith(_HEAD_COILS)]
    # px is sideways.
    track = track.select([f"{coil}_{axis}" for coil in coils for axis in ("py", "pz")])
    names = (
        f"{_BASIC_COILS.get(coil, coil)}_{axis}" for coil in map(str.lower, coils) for axis in "xy"
    )
    return replace(track, values=track.values * _MM_PER_CM, channels=tuple(names))


def _read_normalised(normaliser: Normaliser, recording: Recording) -> Track:
    track = read_est(recording.ema).select(_NORMALISED_CHANNELS)
    return replace(track, values=normaliser.to_mm(track.values), channels=_CHANNELS)
