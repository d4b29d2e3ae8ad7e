"""The EMA part of USC-TIMIT (Narayanan et al., 2014): 460 sentences from each of four Americans.

A recording holds five sentences, and is cut at their labels. M3's labels belong to the corpus's
MRI recordings, so M3's recordings stay whole and unlabelled.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Seconds, Segment, Track
from p2a_plugin.corpora import listing
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions, Credit, Recording, Unusable
from p2a_plugin.corpora.geometry import SHORT_NAMES
from p2a_plugin.formats.labels import checked_segments
from p2a_plugin.formats.matlab import read_mview
from p2a_plugin.formats.trans import read_trans
from p2a_plugin.phonetics.timed_phones import is_silence

CREDIT = Credit("USC-TIMIT", "CC BY 4.0", "Narayanan et al., 2014, doi:10.1121/1.4890284")
_URL, _ARCHIVE = "https://zenodo.org/api/records/19422914/files/{}/content", "USC-TIMIT.zip"
# The speaker, and the numbers of the first and the last sentence.
_NAME = re.compile(r"usctimit_ema_([fm]\d)_(\d{3})_(\d{3})\.(mat|wav|trans)")
_UNLABELLED_SPEAKER = "M3"
_CHANNELS = tuple(f"{coil}_{axis}" for coil in SHORT_NAMES for axis in "xy")
_SENSORS = "td", "tb", "tt", "jaw", "ul", "ll"
# A sentence with a longer pause has a word that the aligner put beside another sentence.
_LONGEST_PAUSE: Seconds = 1.0
# Samples this long before a sentence are kept, so that its first frame lies between two.
_BEFORE: Seconds = 0.05


def find(options: CorpusOptions) -> Corpus:
    root = listing.download_root(options, "USC_TIMIT")
    files = _files(root, options)
    ema, labels, audio = (listing.by_id(files, suffix) for suffix in (".mat", ".trans", ".wav"))
    if not ema:
        raise UserError(f"{root}: found no file like usctimit_ema_f1_001_005.mat.")
    owners = {stem: stem.split("_")[2].upper() for stem in ema}
    speakers = listing.chosen_speakers(options.speakers, set(owners.values()), root)
    chosen = {stem: speaker for stem, speaker in owners.items() if speaker in speakers}
    wholes, problems = listing.match(root, chosen, ema, labels=labels, audio=audio)
    recordings, unused = {}, []
    for stem, whole in wholes.items():
        first, last = stem.split("_")[3:]
        # An uncut recording holds all five sentences, so they must stay in one set.
        whole = replace(whole, sentence=f"{first}_{last}")
        if whole.speaker == _UNLABELLED_SPEAKER:
            parts, whole = [f"{first}_{last}"], replace(whole, labels=None)
        elif whole.labels:
            parts = [f"{number:03d}" for number in range(int(first), int(last) + 1)]
        else:
            parts = []
            unused.append(stem)
        for name in (f"{whole.speaker}_{part}" for part in parts):
            recordings[name] = replace(whole, name=name)
    return Corpus(
        recordings,
        {},
        _read_ema,
        _read_labels,
        problems,
        unused=tuple(unused),
        why_unused="Without labels",
        phone_set="arpabet",
        read_span=_read_span,
    )


def _files(root: Path, options: CorpusOptions) -> list[Path]:
    """List the loose files, or else a local zip's, or else fetch them out of the server's zip."""

    def wanted(name: str) -> bool:
        return _NAME.fullmatch(Path(name).name) is not None

    present = listing.files_below(root, options.work_dir)
    if loose := [path for path in present if wanted(path.name)]:
        return loose
    if archive := next((path for path in present if path.name == _ARCHIVE), None):
        return listing.unpacked(archive, options, wanted)
    if options.may_write:
        from p2a_plugin.core.remote_zip import fetch_members  # slow to import

        fetch_members(listing.address(_URL, _ARCHIVE, options), root / "USC-TIMIT_EMA", wanted)
    return listing.files_below(root / "USC-TIMIT_EMA")


def _whole_track(recording: Recording) -> Track:
    if (mview := read_mview(recording.ema)) is None:
        raise UserError(f"{recording.ema}: holds no MVIEW array.")
    return mview.track


def _phones(recording: Recording) -> list[Segment]:
    """Return a sentence's phones on its recording's clock, as far as the positions go."""
    assert recording.labels is not None
    number, length = int(recording.name.rpartition("_")[2]), _whole_track(recording).times[-1]
    where = f"{recording.labels}, sentence {number}"
    spoken = [
        replace(segment, end=min(segment.end, float(length)))
        for segment in read_trans(recording.labels).get(number, [])
        if not is_silence(segment.phone) and 0 <= segment.start < length - _BEFORE
    ]
    try:
        spoken = checked_segments(spoken, where)
    except UserError as error:
        raise Unusable(str(error).rstrip(".")) from None
    for earlier, later in zip(spoken, spoken[1:], strict=False):
        if (pause := later.start - earlier.end) > _LONGEST_PAUSE:
            raise Unusable(f"{where}: a pause of {pause:.1f} s shows a misplaced word")
    return spoken


def _read_span(recording: Recording) -> tuple[Seconds, Seconds] | None:
    phones = _phones(recording) if recording.labels else None
    return (phones[0].start, phones[-1].end) if phones else None


def _read_labels(recording: Recording) -> list[Segment] | None:
    if not recording.labels:
        return None
    phones = _phones(recording)
    zero = phones[0].start
    return [Segment(old.start - zero, old.end - zero, old.phone) for old in phones]


def _read_ema(recording: Recording) -> Track:
    whole = _whole_track(recording)
    start, end = _read_span(recording) or (0, whole.times[-1])
    kept = slice(whole.times.searchsorted(start - _BEFORE), whole.times.searchsorted(end) + 1)
    # The first column grows toward the front, and the second upward.
    mm = whole.sensors(_SENSORS, "xy")[kept] * [-1, 1]
    if np.isnan(mm).all():
        raise Unusable(f"{recording.ema}: no positions for {recording.name}")
    return Track(recording.ema, whole.times[kept] - start, mm.reshape(len(mm), -1), _CHANNELS)
