"""Taking over the folders of release 0.1.0, which kept no record of each file that it wrote."""

from collections.abc import Iterable
from pathlib import Path

from p2a_plugin.core.files import read_json
from p2a_plugin.core.ownership import (
    file_digest,
    has_record,
    purpose_of,
    record_as_ours,
    set_purpose,
)
from p2a_plugin.pipeline import purposes

_DATA_FILES = "ema.ark ema.scp lsf.ark lsf.scp wav.scp channels text durations utt2spk spk2utt "
_DATA_FILES += "label_ends SIMULATED"
_REPORTS = "RESULTS.md report.html"
_EXPERIMENT_FILES = f"{_REPORTS} history.json trained_with.json p2a_*.zip result.json .ranks.json"
_STUDY_FILES = "RESULTS.md runs.csv plan.json violins.p?? sweep.p?? configs/*.yaml **/failed.txt"
_PURPOSES = {
    "model.json": purposes.PREDICTIONS,
    "ema.ark": purposes.DUMP,
    "feats.ark": purposes.DUMP,
    "tokens.txt": purposes.DUMP,
    "train/ema_shape": purposes.STATISTICS,
}


def adopt_folders(datadir: Path, dumpdir: Path, experiment: Path) -> None:
    """Count as ours the files that the records of 0.1.0 in these folders stand for."""
    for record in _unrecorded(datadir.glob("*/corpus.json"), "signature"):
        adopt_files(datadir, "problems.txt unpacked/audio/*.wav")
        adopt_files(experiment.parent, "corpus_check.html")
        adopt_files(record.parent, f"{_DATA_FILES} corpus.json", purposes.DATA)
    if not purpose_of(experiment) and (experiment / "plan.json").exists():
        for fold in experiment.glob("fold*/data/*"):
            adopt_files(fold, _DATA_FILES, purposes.DATA)
        _adopt_experiments(experiment.rglob("experiment.json"))
        _adopt_stage_outputs(experiment.rglob("made_from.json"))
        adopt_files(experiment, _STUDY_FILES, purposes.STUDY)
    _adopt_experiments(experiment.glob("experiment.json"))
    for folder, depth in (dumpdir, "*"), (dumpdir, "*/*"), (experiment, "*"):
        _adopt_stage_outputs(folder.glob(f"{depth}/made_from.json"))
    _adopt_stage_outputs(experiment.parent.glob("p2a_stats*/made_from.json"))


def _adopt_experiments(records: Iterable[Path]) -> None:
    for record in _unrecorded(records, "settings"):
        adopt_files(record.parent, f"{_EXPERIMENT_FILES} experiment.json", purposes.EXPERIMENT)


def _adopt_stage_outputs(records: Iterable[Path]) -> None:
    for record in _unrecorded(records, "sources"):
        folder, stamp = record.parent, read_json(record)
        for name, digest in stamp["files"].items():
            if Path(name).name == name:
                record_as_ours(folder / name, digest)
        if "weights" in stamp["sources"] and not purpose_of(folder.parent):
            adopt_files(folder.parent, _REPORTS, purposes.scores_of(stamp["sources"]["weights"]))
        purpose = next((_PURPOSES[name] for name in _PURPOSES if name in stamp["files"]), "")
        adopt_files(folder, "utt2spk spk2utt scores.json made_from.json", purpose)


def _unrecorded(records: Iterable[Path], key: str) -> list[Path]:
    """Return the JSON records that 0.1.0 wrote: they hold `key`, and have no digest on record."""
    return [path for path in records if not has_record(path) and key in read_json(path)]


def adopt_files(folder: Path, patterns: str, purpose: str = "") -> None:
    """Count as ours the files that match `patterns`, unless they are on record already."""
    if purpose:
        set_purpose(folder, purpose)
    for path in (path for pattern in patterns.split() for path in folder.glob(pattern)):
        if not has_record(path):
            record_as_ours(path, file_digest(path))
