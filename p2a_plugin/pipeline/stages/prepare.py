"""Stage 1: a corpus as Kaldi-style data folders, in mm at 200 Hz."""

import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.files import write_text
from p2a_plugin.core.ownership import has_record, remove, require_unchanged, set_purpose
from p2a_plugin.core.records import FRAME_RATE, UNLABELLED
from p2a_plugin.corpora import find_corpus
from p2a_plugin.corpora.corpus import SETS, SPEAKER_SETS, Corpus, CorpusOptions
from p2a_plugin.corpora.harmonising import harmonised
from p2a_plugin.corpora.loading import Loaded, load_all
from p2a_plugin.corpora.origin import ORIGIN_FILE, Origin
from p2a_plugin.corpora.preparation import combine, report_omissions, split_folders, write_folder
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.phonetics.phone_sets import PhoneSet
from p2a_plugin.phonetics.timed_phones import phone_set
from p2a_plugin.pipeline import purposes
from p2a_plugin.pipeline.datasets import check_speech
from p2a_plugin.pipeline.experiment import exclusively
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 50


def run(recipe: Recipe) -> None:
    # A second start of a run that is training ends here, before it rewrites that run's data.
    if recipe.experiment_dir.exists():
        with exclusively(recipe):
            pass
    work_dir = recipe.datadir.resolve() / "unpacked"
    _require_ours(recipe.datadir, SETS)
    roots = [part.corpus_dir for part in recipe.corpora if part.corpus_dir]
    root = recipe.corpus_dir or (Path(os.path.commonpath(roots)) if roots else None)
    options = CorpusOptions(
        root, work_dir, recipe.speakers, recipe.tier, recipe.url, parts=recipe.corpora
    )
    corpus = find_corpus(recipe.corpus, options)
    test_speakers = corpus.test_speakers if recipe.test_speakers is None else recipe.test_speakers
    further = [name for name in SPEAKER_SETS if test_speakers or Origin.read(recipe.datadir / name)]
    _require_ours(recipe.datadir, further)
    # Signed before reading, so that a file saved meanwhile counts as changed.
    origin = Origin.of(recipe.corpus, options, corpus, test_speakers)
    corpus, loaded, whole = _load(recipe, corpus, work_dir)
    report_omissions(corpus, loaded)
    if phones := phone_set(utterance.labels for utterance in whole.utterances) - {UNLABELLED}:
        alphabet = PhoneSet.of(phones, corpus.phone_set)
        how = "named" if corpus.phone_set else "assumed; `phone_set` in corpus.yaml names another"
        log.info("Phone set: %s (%s).", alphabet.name, how)
    if test_speakers:
        log.info("Test speakers: %s.", ", ".join(test_speakers))
    folders, drawn_by = split_folders(corpus, whole, loaded, recipe.datadir, test_speakers)
    if recipe.valid_set == recipe.train_set:
        folders = _without_validation(folders)
    check_speech(folders[0])
    # Until the last set is whole none counts, so old and new sets are never used together.
    for data in folders:
        set_purpose(data.path, purposes.DATA)
        replace(origin, signature=None).write(data.path)
    for name in "valid", *SPEAKER_SETS:
        if all(data.path.name != name for data in folders):
            _remove_set(recipe.datadir / name)
    for data in folders:
        write_folder(data, loaded, corpus)
    for data in folders:
        origin.write(data.path)
        minutes = sum(len(utterance.ema) for utterance in data.utterances) / FRAME_RATE / 60
        source = "test" if data.path.name in SPEAKER_SETS else data.path.name
        is_drawn = source not in corpus.lists and not {"valid", "test"} <= {*corpus.lists}
        drawn = f", drawn by {drawn_by}" if is_drawn else ""
        kind = "simulated utterances" if corpus.simulated else "utterances"
        log.info("%s: %d %s, %.1f min%s", data.path, len(data.utterances), kind, minutes, drawn)


def _without_validation(folders: list[DataFolder]) -> list[DataFolder]:
    """Give the validation utterances to the training set, for a run that needs none."""
    train, valid, *others = folders
    both = sorted([*train.utterances, *valid.utterances], key=lambda utterance: utterance.name)
    conditions = {**train.conditions, **valid.conditions}
    return [replace(train, utterances=tuple(both), conditions=conditions), *others]


def _require_ours(datadir: Path, names: Sequence[str]) -> None:
    for folder in (datadir / name for name in names):
        if any(folder.glob("[!.]*")) and Origin.read(folder) is None:
            raise UserError(
                f"{folder} holds files that stage 1 did not write. To use them, start at "
                "--stage 2; to prepare the corpus, give another --datadir."
            )
        require_unchanged(folder)


def _remove_set(folder: Path) -> None:
    """Delete what an earlier stage 1 wrote in a folder, and the folder if that was all."""
    if origin := Origin.read(folder):
        replace(origin, signature=None).write(folder)
        written = filter(has_record, folder.glob("[!.]*"))
        for path in sorted(written, key=lambda path: path.name == ORIGIN_FILE):
            remove(path)
        if [path.name for path in folder.iterdir()] == [".p2a"] and not folder.is_symlink():
            shutil.rmtree(folder)


def _load(
    recipe: Recipe, corpus: Corpus, work_dir: Path
) -> tuple[Corpus, list[Loaded], DataFolder]:
    """Read every recording that is not left out by name, or raise one error with all problems."""
    ids = corpus.recordings.keys() | {name for name, _ in corpus.problems}
    left_out = ids & {*corpus.known_bad, *recipe.exclude}
    if left_out:
        log.info("Left out by name: %s.", first_few(sorted(left_out), 20))
    recordings = [
        recording for name, recording in corpus.recordings.items() if name not in left_out
    ]
    loaded, unreadable = load_all(corpus, recordings, work_dir / "audio", recipe.nj)
    if corpus.links_sentences:
        corpus, loaded = harmonised(corpus, loaded)

    problems = [
        f"--exclude: the corpus has no {name}." for name in recipe.exclude if name not in ids
    ]
    problems += [message for name, message in corpus.problems if name not in left_out]
    root = recipe.corpus_dir or recipe.datadir
    whole, faults = combine(loaded, root) if loaded else (DataFolder(root, (), ()), [])
    problems += [*unreadable, *faults, *_missing_inputs(recipe, loaded)]
    if not problems and not loaded:
        problems = [f"{recipe.corpus_dir}: no recordings are left."]
    _report(list(dict.fromkeys(problems)), recipe.datadir / "problems.txt")
    return corpus, loaded, whole


def _missing_inputs(recipe: Recipe, loaded: Sequence[Loaded]) -> Iterator[str]:
    """Yield the holes in the labels or the audio, if the config takes them.

    A corpus with none at all is prepared, for checking or for another config. Stage 3 refuses it.
    A speaker may have no labels at all, and models from phones then pass over that speaker.
    """
    labelled = {take.recording.speaker for take in loaded if take.phones is not None}
    no_labels = [
        f"{take.recording.ema}: no timed phones for {take.recording.name}."
        for take in loaded
        if take.phones is None and take.recording.speaker in labelled
    ]
    no_audio = []
    if any(take.audio or take.recording.audio for take in loaded):
        no_audio = [take.audio_fault for take in loaded if take.audio_fault]
    if (no_labels or no_audio) and not recipe.download_model:
        yield from no_labels if recipe.config.spec.reads("labels") else ()
        yield from no_audio if recipe.config.spec.reads("audio") else ()


def _report(problems: list[str], file: Path) -> None:
    remove(file)
    if len(problems) == 1:
        raise UserError(problems[0])
    if problems:
        lines = [f"The corpus has {len(problems)} problems:", *problems[:_PROBLEMS_SHOWN]]
        if len(problems) > _PROBLEMS_SHOWN:
            write_text(file, "".join(f"{problem}\n" for problem in problems))
            lines.append(f"These are the first {_PROBLEMS_SHOWN}. All of them are in {file}.")
        raise UserError("\n".join(lines))
