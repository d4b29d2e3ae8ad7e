"""Stage 2: what is odd about the prepared data. It reports, and changes nothing."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from p2a_plugin.errors import first_few
from p2a_plugin.features.phones import phone_set
from p2a_plugin.formats.data_folder import AUDIO_TABLE, DataFolder
from p2a_plugin.formats.files import write_text
from p2a_plugin.formats.kaldi import read_table
from p2a_plugin.formats.records import FRAME_RATE, Seconds
from p2a_plugin.stages.origin import is_simulated
from p2a_plugin.stages.products import Products, trimmed
from p2a_plugin.stages.recipe import Recipe

log = logging.getLogger(__name__)

_RARE_BELOW = 3
_LENGTH_TOLERANCE: Seconds = 0.1
# In speech, the liveliest coil has a standard deviation of several mm.
_PLAUSIBLE_STD_MM = 0.8, 30.0

type Finding = tuple[str, list[str]]


def run(recipe: Recipe) -> None:
    products = Products(recipe)
    findings = list(_training_findings(products.train))
    known = phone_set(each.labels for each in products.train.utterances)
    for name in dict.fromkeys([recipe.train_set, recipe.valid_set, *recipe.test_sets]):
        findings += _set_findings(products.data(name), known)
    findings = [(what, where) for what, where in findings if where]

    report = recipe.expdir / "corpus_check.txt"
    simulated = ["The data are simulated."] if is_simulated(products.train.path) else []
    lines = [f"{what}: {', '.join(where)}." for what, where in findings] or ["Nothing odd found."]
    write_text(report, "\n".join(simulated + lines) + "\n")
    for what, where in findings:
        log.warning("%s: %s.", what, first_few(where))
    log.info("%s: %d finding(s)", report, len(findings))


def _training_findings(train: DataFolder) -> Iterator[Finding]:
    utterances = trimmed(train)
    counts = Counter(phone for each in utterances for phone in each.labels.phones)
    rare = sorted(phone for phone, count in counts.items() if count < _RARE_BELOW)
    yield f"{train.path}: phones that occur fewer than {_RARE_BELOW} times", rare

    spread = np.nanstd(np.concatenate([each.ema for each in utterances]), 0, np.float64)
    if not _PLAUSIBLE_STD_MM[0] <= spread.max() <= _PLAUSIBLE_STD_MM[1]:
        liveliest = f"{train.channels[spread.argmax()]} (standard deviation {spread.max():.2g})"
        yield f"{train.path}: positions do not look like mm, to judge by", [liveliest]


def _set_findings(data: DataFolder, known_phones: set[str]) -> Iterator[Finding]:
    missing = {each.name: np.isnan(each.ema).any(1).sum() for each in trimmed(data)}
    dropouts = [f"{name} ({frames} frames)" for name, frames in missing.items() if frames]
    yield f"{data.path}: drop-outs, left out of loss and score", dropouts
    yield f"{data.path}: audio that does not match its EMA", list(_audio_mismatches(data))
    used = phone_set(each.labels for each in data.utterances)
    yield f"{data.path}: phones that the training set lacks", sorted(used - known_phones)


def _audio_mismatches(data: DataFolder) -> Iterator[str]:
    scp = data.path / AUDIO_TABLE
    audio = read_table(scp) if scp.exists() else {}
    for each in data.utterances:
        if each.name not in audio:
            continue
        try:
            excess = soundfile.info(Path(audio[each.name])).duration - len(each.ema) / FRAME_RATE
        except soundfile.SoundFileError:
            yield f"{each.name} (unreadable)"
            continue
        if abs(excess) > _LENGTH_TOLERANCE:
            yield f"{each.name} ({excess:+.2f} s)"
