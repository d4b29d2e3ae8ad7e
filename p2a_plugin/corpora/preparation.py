"""From a corpus's loaded recordings to its data folders."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from p2a_plugin.core.errors import first_few
from p2a_plugin.core.ownership import remove
from p2a_plugin.core.records import FRAME_RATE, Seconds
from p2a_plugin.corpora.corpus import Corpus
from p2a_plugin.corpora.dead_coils import without_dead_coils
from p2a_plugin.corpora.geometry import mouth_faults
from p2a_plugin.corpora.loading import Loaded, all_channels
from p2a_plugin.corpora.overlap import SENTENCE_TABLE, content_key
from p2a_plugin.corpora.speaker_split import split_utterances
from p2a_plugin.formats.data_folder import LABEL_ENDS_TABLE, LSF_TABLE, DataFolder
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.kaldi import write_matrices, write_table
from p2a_plugin.formats.palates import write_palates

log = logging.getLogger(__name__)

# A data folder's table of where utterances start on their files' clock, if not at 0 s.
START_TABLE = "starts"
_LONGEST_SILENT_CUT: Seconds = 0.05
_OTHER_COILS = "Only another speaker (speakers.txt) may have other coils."


def combine(loaded: Sequence[Loaded], root: Path) -> tuple[DataFolder, list[str]]:
    """Return the recordings as one folder without dead coils, and what is wrong with them.

    It has every speaker's channels, which are NaN for a speaker who lacks them.
    """
    layouts: dict[str, Counter[frozenset[str]]] = defaultdict(Counter)
    for take in loaded:
        layouts[take.recording.speaker][frozenset(take.channels)] += 1
    problems, alike = [], []
    for take in loaded:
        usual = layouts[take.recording.speaker].most_common(1)[0][0]
        if absent := ", ".join(sorted(usual - set(take.channels))):
            problems.append(f"{take.recording.ema}: no channel {absent}. {_OTHER_COILS}")
        elif extra := ", ".join(sorted(set(take.channels) - usual)):
            problems.append(
                f"{take.recording.ema}: has {extra}, which most other files lack. {_OTHER_COILS}"
            )
        else:
            alike.append(take)
    if len(widths := {take.lsf_width: take.recording.lsf for take in loaded}) > 1:
        examples = ", ".join(f"{width} in {path}" for width, path in widths.items())
        problems.append(f"The LSF files differ in their values a frame: {examples}.")
    channels = all_channels(alike)
    data = DataFolder(root, channels, tuple(take.ordered(channels) for take in alike))
    data = without_dead_coils(data, {take.recording.name: take.frozen_coils for take in alike})
    sharing = Counter(take.recording.ema for take in alike)
    sources = (
        f"{recording.ema}" + f", {recording.name}" * (sharing[recording.ema] > 1)
        for recording in (take.recording for take in alike)
    )
    by_file = dict(zip(sources, data.utterances, strict=True))
    return data, [*problems, *mouth_faults(data.channels, by_file)]


def report_omissions(corpus: Corpus, loaded: Sequence[Loaded]) -> None:
    """Log what was left out of the recordings, and how they were read."""
    if corpus.unused:
        log.warning("%s, so left out: %s.", corpus.why_unused, first_few(corpus.unused))
    for note in dict.fromkeys(note for take in loaded for note in take.notes):
        log.info("%s", note)
    if columns := sorted(set().union(*(take.other_columns for take in loaded))):
        log.warning("Only <coil>_x (back) and <coil>_y (up) are used, not %s.", first_few(columns))
    if late := [take.recording.name for take in loaded if take.utterance.start]:
        log.info("Counted from their first position, not from 0 s: %s.", first_few(late))
    if cut := [
        take.recording.name
        for take in loaded
        if take.label_ends
        and take.label_ends[0] > len(take.utterance.ema) / FRAME_RATE + _LONGEST_SILENT_CUT
    ]:
        log.warning("Phones run on after the EMA ends, and are cut, in %s.", first_few(cut))


def split_folders(
    corpus: Corpus,
    data: DataFolder,
    loaded: Sequence[Loaded],
    parent: Path,
    test_speakers: Sequence[str],
) -> tuple[list[DataFolder], str]:
    """Return the sets as folders below `parent`, and what unlisted ones were drawn by."""
    recordings = [take.recording for take in loaded]
    sentences = {take.recording.name: take.recording.sentence or take.phones for take in loaded}
    conditions = {source.name: source.condition for source in recordings if source.condition}
    data = replace(data, phone_set=corpus.phone_set, conditions=conditions)
    data = _with_learnable_channels(data, test_speakers)
    copies = list(_copies(loaded))
    split = split_utterances(data.utterances, test_speakers, sentences, corpus.lists, copies)
    folders = [
        replace(data, path=parent / name, utterances=tuple(members))
        for name, members in split.items()
    ]
    if all(sentences.values()):
        return folders, "sentence"
    if test_speakers or not {"valid", "test"} <= corpus.lists.keys():
        log.warning(
            "Without labels, readings of one sentence cannot be kept in one set. If sentences "
            "recur, the scores will be too good: give valid.txt and test.txt."
        )
    return folders, "sentence where labelled" if any(sentences.values()) else "recording"


def _with_learnable_channels(data: DataFolder, test_speakers: Sequence[str]) -> DataFolder:
    """Leave out the channels in which no training speaker has positions."""
    trained = [utterance for utterance in data.utterances if utterance.speaker not in test_speakers]
    kept = data.measured_channels(trained) or data.channels
    if lost := [channel for channel in data.channels if channel not in kept]:
        log.warning(
            "No training speaker has positions in %s, so they are left out.", ", ".join(lost)
        )
    return data.select(kept)


def _copies(loaded: Sequence[Loaded]) -> Iterator[list[str]]:
    """Yield, and name in a warning, each group of ids with the same positions or audio file."""
    for kind in "positions", "audio":
        ids = defaultdict(list)
        for take in loaded:
            key = take.audio_digest if kind == "audio" else content_key(take.utterance)
            ids[key].append(take.recording.name)
        if groups := [names for key, names in ids.items() if key and len(names) > 1]:
            named = first_few(first_few(names, separator=" = ") for names in groups)
            log.warning("Copies with the same %s: %s.", kind, named)
        yield from groups


def write_folder(data: DataFolder, loaded: Sequence[Loaded], corpus: Corpus) -> None:
    """Write a data folder, with the tables that its recordings give."""
    data.write()
    speakers = {utterance.speaker for utterance in data.utterances} & corpus.palates.keys()
    write_palates(data.path, {speaker: corpus.palates[speaker] for speaker in speakers})
    by_name = {take.recording.name: take for take in loaded}
    own = {utterance.name: by_name[utterance.name] for utterance in data.utterances}
    data.write_audio({name: take.audio for name, take in own.items() if take.audio})
    ends = {name: take.label_ends for name, take in own.items() if take.label_ends}
    write_table(
        data.path / LABEL_ENDS_TABLE, {name: f"{a:g} {b:g}" for name, (a, b) in ends.items()}
    )
    optional: dict[str, Mapping[str, object]] = {
        SENTENCE_TABLE: {name: take.recording.sentence or "" for name, take in own.items()},
        START_TABLE: {name: take.utterance.start for name, take in own.items()},
    }
    for file, table in optional.items():
        write_table(data.path / file, table if any(table.values()) else {})
    scp = data.path / LSF_TABLE
    if lsf := {name: take.recording.lsf for name, take in own.items() if take.recording.lsf}:
        # Read again one at a time: with their context windows, an hour's take over a gigabyte.
        write_matrices(scp, ((name, read_est(path).values) for name, path in lsf.items()))
    else:
        remove(scp)
        remove(scp.with_suffix(".ark"))
