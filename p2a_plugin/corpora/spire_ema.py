"""SPIRE-EMA (Bandekar, Udupa and Ghosh, 2024): 460 English sentences from each of 38 speakers.

One pickle holds a sentence's trimmed positions and phones, and where they lie in its audio file.
Their unit and the directions of their axes are not published, and are judged for each speaker.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np

from p2a_plugin.core.archives import read_member, zip_members
from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Seconds, Segment, Track
from p2a_plugin.corpora import listing
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions, Credit, Recording, Unusable
from p2a_plugin.corpora.geometry import our_frame
from p2a_plugin.formats.pickled_arrays import parse_pickled_arrays

CREDIT = Credit(
    "SPIRE-EMA",
    "CC BY 4.0",
    "Bandekar, Udupa and Ghosh, Interspeech 2024, doi:10.21437/Interspeech.2024-1756",
)
_URL = (
    "https://huggingface.co/datasets/SpireLab/SPIRE_EMA_CORPUS/resolve/"
    "55f21628de95514e3ff22eaccc75e1547d181297/{}"
)
SHA256 = {
    "processed.zip": "ea1c3440af2b69cef0765b97e1e533ea72dae6029c49a175e1a93761c4236d04",
    "audios.zip": "e07eaee117126ebc852593805b865798800a0438dd97cb423f50d1d2b1de2baf",
}
# The speaker's folder, the stem with the sentence's number at its end, and the suffix.
_NAME = re.compile(r"(?:.*/)?(spk\d+)/([^./][^/]*?(\d{4}))(\.pt|\.wav)")
# Each coil's horizontal column. The vertical one follows it.
_COILS = {
    "tongue_dorsum": 16,
    "tongue_body": 14,
    "tongue_tip": 12,
    "jaw": 8,
    "upper_lip": 0,
    "lower_lip": 2,
}
_CHANNELS = tuple(f"{coil}_{axis}" for coil in _COILS for axis in "xy")
_COLUMNS = [column + axis for column in _COILS.values() for axis in (0, 1)]
_RATE, _WIDTH, _JUDGED_FILES = 100, 18, 10


@dataclass(frozen=True)
class _Sentence:
    positions: np.ndarray  # [samples, channels] in the file's own unit and axes
    phones: list[Segment]
    # Where both lie in the audio file.
    span: tuple[Seconds, Seconds]


def find(options: CorpusOptions) -> Corpus:
    root = listing.download_root(options, "SPIRE_EMA")
    present = listing.files_below(root, options.work_dir)

    def fitting(name: str, suffix: str) -> bool:
        fits = _NAME.fullmatch(name)
        return fits is not None and fits[4] == suffix

    def chosen(name: str) -> bool:
        return fitting(name, ".wav") and Path(name).parent.name in (options.speakers or everyone)

    def archive(name: str) -> Path:
        return listing.fetched(root, present, name, _URL, options, SHA256[name])

    pickles, sounds = ([p for p in present if fitting(p.as_posix(), s)] for s in (".pt", ".wav"))
    if not pickles:
        packed = archive("processed.zip")
        pickles = [packed / name for name in sorted(zip_members(packed)) if fitting(name, ".pt")]
    if not (everyone := {path.parent.name for path in pickles}):
        raise UserError(f"{root}: found no file like processed/spk1/S7Nu0040.pt.")
    speakers = listing.chosen_speakers(options.speakers, everyone, root)
    sounds = sounds or listing.unpacked(archive("audios.zip"), options, chosen, options.speakers)

    audio = {(path.parent.name, path.stem): path for path in sounds}
    recordings, files = {}, defaultdict(list)
    for path in pickles:
        if (speaker := path.parent.name) in speakers:
            name, sound = (
                listing.utterance_id(f"{speaker}_{path.stem}"),
                audio.get((speaker, path.stem)),
            )
            recordings[name] = Recording(name, speaker, path, audio=sound, sentence=path.stem[-4:])
            files[speaker].append(path)
    judged = {who: tuple(own[:: -(-len(own) // _JUDGED_FILES)]) for who, own in files.items()}
    return Corpus(
        recordings,
        {},
        partial(_read_ema, judged),
        _read_labels,
        phone_set="arpabet",
        read_span=_read_span,
        links_sentences=True,
    )


def _read_ema(judged: dict[str, tuple[Path, ...]], recording: Recording) -> Track:
    positions, factors = _sentence(recording.ema).positions, _factors(judged[recording.speaker])
    note = f"SPIRE-EMA's columns are multiplied by {factors[0]:g} (x) and {factors[1]:g} (y)."
    times = np.arange(len(positions)) / _RATE
    return Track(recording.ema, times, positions * factors, _CHANNELS, notes=(note,))


def _read_labels(recording: Recording) -> list[Segment]:
    return _sentence(recording.ema).phones


def _read_span(recording: Recording) -> tuple[Seconds, Seconds]:
    return _sentence(recording.ema).span


@cache
def _factors(files: tuple[Path, ...]) -> np.ndarray:
    """Return the [channels] factors that bring a speaker's columns to our mm and axes."""
    recordings = listing.sound_ones(lambda path: _sentence(path).positions, files)
    return our_frame(_CHANNELS, recordings, files[0].parent)


@lru_cache(1)
def _sentence(path: Path) -> _Sentence:
    saved = parse_pickled_arrays(read_member(path), path)
    try:
        table = np.asarray(saved["ema_trimmed"], float)
        begin, end = map(int, saved["begin_end"])
        phones, durations = list(saved["phonemes"]), np.array(saved["durations"], int, ndmin=1)
    except (KeyError, TypeError, ValueError) as error:
        raise Unusable(f"{path}: not laid out as SPIRE-EMA's files are: {error!r}") from None
    if table.shape != (end - begin, _WIDTH) or begin < 0 or len(table) < 2:
        raise Unusable(f"{path}: has positions {list(table.shape)} for frames {begin} to {end}")
    if durations.shape != (len(phones),) or durations.sum() != len(table) or durations.min() < 0:
        raise Unusable(f"{path}: its phones' durations do not add up to its {len(table)} frames")
    edges = (np.r_[0, durations.cumsum()] / _RATE).tolist()
    segments = [
        Segment(start, stop, "_".join(str(phone).lower().split()).rstrip("012"))
        for start, stop, phone in zip(edges, edges[1:], phones, strict=False)
        if stop > start
    ]
    return _Sentence(table[:, _COLUMNS], segments, (begin / _RATE, end / _RATE))
