"""Stage 1: a corpus as three Kaldi-style data folders, in mm at 200 Hz."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.files import write_text
from p2a_plugin.core.records import FRAME_RATE, Seconds
from p2a_plugin.corpora import find_corpus
from p2a_plugin.corpora.checks.axes import axis_faults
from p2a_plugin.corpora.checks.length_unit import unit_faults
from p2a_plugin.corpora.corpus import SETS, Corpus, CorpusOptions
from p2a_plugin.corpora.loading import Loaded, load_all
from p2a_plugin.corpora.origin import Origin
from p2a_plugin.corpora.split import complete_split
from p2a_plugin.formats.data_folder import AUDIO_TABLE, LABEL_ENDS_TABLE, LSF_TABLE, DataFolder
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.kaldi import write_matrices, write_table
from p2a_plugin.inputs.frontends.frontend import input_kinds
from p2a_plugin.pipeline.experiment import exclusively
from p2a_plugin.pipeline.products import check_speech
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.request import Request

log = logging.getLogger(__name__)

_LONGEST_SILENT_CUT: Seconds = 0.05
_PROBLEMS_SHOWN = 50


def run(recipe: Recipe) -> None:
    # A second start of a run that is training ends here, before it rewrites that run's data.
    if recipe.experiment_dir.exists():
        with exclusively(recipe):
            pass
    for folder in (recipe.datadir / name for name in SETS):
        if any(folder.glob("[!.]*")) and Origin.read(folder) is None:
            raise UserError(
                f"{folder} holds files that stage 1 did not write. To use them, start at "
                "--stage 2; to prepare the corpus, give another --datadir."
            )
    work_dir = recipe.datadir.resolve() / "unpacked"
    options = CorpusOptions(recipe.corpus_dir, work_dir, recipe.speakers, recipe.tier, recipe.url)
    corpus = find_corpus(recipe.corpus, options)
    # Signed before reading, so that a file saved meanwhile counts as changed.
    origin = Origin.of(recipe.corpus, options, corpus)
    loaded = _load(recipe, corpus, work_dir)
    _warn_of_omissions(corpus, loaded)

    channels = loaded[0].channels
    by_name = {each.utterance.name: each for each in loaded}
    lists = {name: [each for each in ids if each in by_name] for name, ids in corpus.lists.items()}
    sentences = {n: each.recording.sentence or each.phones or n for n, each in by_name.items()}
    folders = [
        DataFolder(
            recipe.datadir / name, channels, tuple(by_name[n].ordered(channels) for n in ids)
        )
        for name, ids in complete_split(lists, sentences).items()
    ]
    for data in folders:
        check_speech(data)
    _write(folders, by_name, origin)
    for data in folders:
        minutes = sum(len(each.ema) for each in data.utterances) / FRAME_RATE / 60
        drawn = "" if data.path.name in corpus.lists else ", drawn by sentence"
        kind = "simulated utterances" if corpus.simulated else "utterances"
        log.info("%s: %d %s, %.1f min%s", data.path, len(data.utterances), kind, minutes, drawn)


def _load(recipe: Recipe, corpus: Corpus, work_dir: Path) -> list[Loaded]:
    """Every recording that is not left out by name, or one error that lists all problems."""
    ids = corpus.recordings.keys() | {name for name, _ in corpus.problems}
    left_out = ids & {*corpus.known_bad, *recipe.exclude}
    if left_out:
        log.info("Left out by name: %s.", first_few(sorted(left_out), 20))
    recordings = [each for name, each in corpus.recordings.items() if name not in left_out]
    loaded, unreadable = load_all(corpus, recordings, work_dir / "audio", recipe.nj)

    problems = [
        f"--exclude: the corpus has no {name}." for name in recipe.exclude if name not in ids
    ]
    problems += [message for name, message in corpus.problems if name not in left_out]
    problems += [*unreadable, *_disagreements(loaded), *_missing_inputs(recipe, loaded)]
    if not problems and not loaded:
        problems = [f"{recipe.corpus_dir}: no recordings are left."]
    _report(list(dict.fromkeys(problems)), recipe.datadir / "problems.txt")
    return loaded


def _disagreements(loaded: Sequence[Loaded]) -> Iterator[str]:
    """A wrong unit or axis, and where a recording's channels or LSFs differ from the others'."""
    if not loaded:
        return
    usual = Counter(frozenset(each.channels) for each in loaded).most_common(1)[0][0]
    for each in loaded:
        if absent := sorted(usual - set(each.channels)):
            yield f"{each.recording.ema}: no channel {', '.join(absent)}."
        elif extra := sorted(set(each.channels) - usual):
            yield f"{each.recording.ema}: has {', '.join(extra)}, which most other files lack."
    alike = [each for each in loaded if set(each.channels) == usual]
    channels = alike[0].channels
    by_file = {str(each.recording.ema): each.ordered(channels) for each in alike}
    yield from unit_faults(channels, by_file)
    yield from axis_faults(channels, by_file)
    if len(widths := {each.lsf_width: each.recording.lsf for each in loaded}) > 1:
        examples = ", ".join(f"{width} in {path}" for width, path in widths.items())
        yield f"The LSF files differ in their values a frame: {examples}."


def _missing_inputs(recipe: Recipe, loaded: Sequence[Loaded]) -> Iterator[str]:
    """Holes in the labels or the audio, if the config takes them.

    A corpus with none at all is prepared, for checking or for another config. Stage 3 refuses it.
    """
    unlabelled = [each.recording for each in loaded if each.phones is None]
    no_labels, no_audio = [], []
    if len(unlabelled) < len(loaded):
        no_labels = [f"{each.ema}: no label file for {each.name}." for each in unlabelled]
    if any(each.audio for each in loaded):
        no_audio = [each.audio_fault for each in loaded if each.audio_fault]
    if (no_labels or no_audio) and not recipe.download_model:
        for kind in input_kinds(Request.of(recipe).config, recipe.train_config):
            yield from no_audio if kind == "speech" else no_labels


def _report(problems: list[str], file: Path) -> None:
    file.unlink(missing_ok=True)
    if len(problems) == 1:
        raise UserError(problems[0])
    if problems:
        lines = [f"The corpus has {len(problems)} problems:", *problems[:_PROBLEMS_SHOWN]]
        if len(problems) > _PROBLEMS_SHOWN:
            write_text(file, "".join(f"{problem}\n" for problem in problems))
            lines.append(f"These are the first {_PROBLEMS_SHOWN}. All of them are in {file}.")
        raise UserError("\n".join(lines))


def _warn_of_omissions(corpus: Corpus, loaded: Sequence[Loaded]) -> None:
    if corpus.unused:
        log.warning("In no list, so left out: %s.", first_few(corpus.unused))
    if columns := sorted(set().union(*(each.other_columns for each in loaded))):
        log.warning("Only <coil>_x (back) and <coil>_y (up) are used, not %s.", first_few(columns))
    if cut := [
        each.recording.name
        for each in loaded
        if each.label_ends
        and each.label_ends[0] > len(each.utterance.ema) / FRAME_RATE + _LONGEST_SILENT_CUT
    ]:
        log.warning("Phones run on after the EMA ends, and are cut, in %s.", first_few(cut))
    unknown = any(not (each.phones or each.recording.sentence) for each in loaded)
    if unknown and not {"valid", "test"} <= corpus.lists.keys():
        log.warning(
            "Without labels, repetitions of a sentence may fall into different sets, and the "
            "scores will then be too good. Give valid.txt and test.txt."
        )


def _write(folders: Sequence[DataFolder], loaded: Mapping[str, Loaded], origin: Origin) -> None:
    # Until the last set is whole none counts, so old and new sets are never used together.
    for data in folders:
        replace(origin, signature=None).write(data.path)
    for data in folders:
        data.write()
        own = {each.name: loaded[each.name] for each in data.utterances}
        audio = {name: each.audio.absolute() for name, each in own.items() if each.audio}
        write_table(data.path / AUDIO_TABLE, audio)
        ends = {
            n: "{:g} {:g}".format(*each.label_ends) for n, each in own.items() if each.label_ends
        }
        write_table(data.path / LABEL_ENDS_TABLE, ends)
        lsf = {name: each.recording.lsf for name, each in own.items() if each.recording.lsf}
        _write_lsf(data.path / LSF_TABLE, lsf)
    for data in folders:
        origin.write(data.path)


def _write_lsf(scp: Path, files: Mapping[str, Path]) -> None:
    # Read again one at a time: with their context windows, an hour's take over a gigabyte.
    if files:
        write_matrices(scp, ((name, read_est(path).values) for name, path in files.items()))
    else:
        scp.unlink(missing_ok=True)
        scp.with_suffix(".ark").unlink(missing_ok=True)
