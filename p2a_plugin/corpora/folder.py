"""A user's own recordings, with an optional corpus.yaml for what the files do not say.

The demo corpus is such a folder. A file named SIMULATED makes every report say so.
"""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, partial
from itertools import filterfalse
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import SILENCE, Segment, Track
from p2a_plugin.corpora import listing
from p2a_plugin.corpora.corpus import SETS, Corpus, CorpusOptions, Recording
from p2a_plugin.corpora.description import FILE_NAME, Description
from p2a_plugin.corpora.id_tables import read_id_table
from p2a_plugin.corpora.listing import by_id, utterance_id
from p2a_plugin.corpora.sensors import SensorReader
from p2a_plugin.formats.compressed import is_our_film
from p2a_plugin.formats.label_files import read_label_file
from p2a_plugin.formats.matlab import read_mview
from p2a_plugin.formats.simulated import is_marked

_TABLES = "speakers", "conditions"
_FIELDS = {
    "{id}": "(?P<id>[^/]+)",
    "{speaker}": "(?P<speaker>[^/]+?)",
    "**/": "(?:.*/)?",
    "*": "[^/]*",
}


def find(options: CorpusOptions) -> Corpus:
    root = options.root
    if root is None:
        raise UserError("Name the folder that holds your recordings with --corpus_dir DIR.")
    if not root.is_dir():
        raise UserError(f"{root}: no such folder (--corpus_dir).")
    described, files = Description.read(root), list(root.iterdir())
    speaker_of = _one_speaker(root)
    kind = partial(_of_kind, root, files, speaker_of)
    ema = kind(described.files.ema, listing.EMA_SUFFIXES)
    labels = listing.with_ctm_ids(kind(described.files.labels, listing.LABEL_SUFFIXES))
    audio = kind(described.files.audio, listing.AUDIO_SUFFIXES)
    # An animation that p2a wrote beside a recording may be slowed down.
    audio = {name: list(filterfalse(is_our_film, paths)) for name, paths in audio.items()}
    if not ema:
        raise UserError(
            f"{root}: no EMA files (.csv, .ema, .pos, .tsv, .mat or .npy). If they are in "
            f"folders below it, give their pattern in {FILE_NAME}."
        )
    tables = _tables(files)
    named, conditions = (
        read_id_table(tables[name], ema) if name in tables else {} for name in _TABLES
    )
    speaker_of.update(named)
    wanted = options.speakers or described.speakers
    speakers = listing.chosen_speakers(wanted, {speaker_of[name] for name in named or ema}, root)
    bite_files = _bite_files(root, described, speakers)
    plates = {path.resolve() for path in bite_files.values()}
    ema = {
        name: paths for name, paths in ema.items() if not plates or paths[0].resolve() not in plates
    }

    lists, twice = listing.read_lists({name: tables[name] for name in SETS if name in tables})
    present = ema.keys() | labels.keys()
    others = {name for name in present if wanted and speaker_of[name] not in speakers}
    lists = {
        name: [utterance_name for utterance_name in ids if utterance_name not in others]
        for name, ids in lists.items()
    }
    ids = set().union(*lists.values()) | (set() if "train" in lists else present - others)
    recordings, unmatched = listing.match(
        root, {name: speaker_of[name] for name in ids}, ema, labels=labels, audio=audio
    )
    recordings = {
        name: replace(recording, condition=conditions.get(name))
        for name, recording in recordings.items()
    }
    nameless = sorted(ema.keys() & (ids | others) - named.keys()) if named else []
    unmatched += [(name, f"{tables['speakers']}: no speaker for {name}.") for name in nameless]
    excluded = [utterance_id(name) for name in described.exclude]
    usable = (recording for name, recording in recordings.items() if name not in excluded)
    silence = tuple(map(utterance_id, described.silence))
    return Corpus(
        recordings=recordings,
        lists=lists,
        read_ema=SensorReader.of(described, usable, bite_files),
        read_labels=partial(read_labels, tier=options.tier or described.tier, silence=silence),
        problems=[*twice, *unmatched, *_unknown(root, excluded, present | ids)],
        known_bad=excluded,
        simulated=is_marked(root),
        unused=tuple(sorted(present - ids - others)),
        other_files=(
            *filter(Path.exists, [root / FILE_NAME]),
            *bite_files.values(),
            *(tables[name] for name in _TABLES if name in tables),
        ),
        phone_set=described.phone_set,
        silence=silence,
    )


def read_described(path: Path) -> Track | None:
    """A recording as stage 1 reads it. None unless it belongs to a corpus with a corpus.yaml."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  # a corpus may be made of links
    root = next((folder for folder in path.parents if (folder / FILE_NAME).is_file()), None)
    if root is None or not (recording := _every_recording(root).get(path)):
        return None
    return _reader(root, recording.speaker)(recording)


# Both are cached, since a command may ask for each recording of a corpus in turn.
@cache
def _every_recording(root: Path) -> dict[Path, Recording]:
    speaker_of, pattern = _one_speaker(root), Description.read(root).files.ema
    files = list(root.iterdir())
    ema = _of_kind(root, files, speaker_of, pattern, listing.EMA_SUFFIXES)
    if ema and (table := _tables(files).get("speakers")):
        speaker_of.update(read_id_table(table, ema))
    return {
        path: Recording(name, speaker_of[name], path)
        for name, paths in ema.items()
        for path in paths
    }


@cache
def _reader(root: Path, speaker: str) -> Callable[[Recording], Track]:
    return find(CorpusOptions(root, speakers=(speaker,), may_write=False)).read_ema


def read_labels(
    recording: Recording, tier: str | None = None, silence: Collection[str] = ()
) -> list[Segment] | None:
    """Read the label file, or else an MVIEW file's own phones. `silence` names further pauses."""
    if recording.labels:
        segments = read_label_file(recording.labels, tier, recording.name)
    elif (mview := read_mview(recording.ema)) and mview.phones:
        segments = mview.phones
    else:
        return None
    return [
        replace(segment, phone=SILENCE) if segment.phone in silence else segment
        for segment in segments
    ]


def _tables(files: list[Path]) -> dict[str, Path]:
    """Return the text files by their stems, in lower case."""
    return {name.lower(): paths[0] for name, paths in by_id(files, ".txt").items()}


def _one_speaker(root: Path) -> dict[str, str]:
    """Each id's speaker: the folder's name, unless a pattern or a table gives another."""
    return defaultdict(partial(utterance_id, root.resolve().name))


def _of_kind(
    root: Path,
    files: list[Path],
    speaker_of: dict[str, str],
    pattern: str | None,
    groups: tuple[tuple[str, ...], ...],
) -> dict[str, list[Path]]:
    if pattern:
        return _matching(root, pattern, speaker_of)
    return next(filter(None, (by_id(files, *group) for group in groups)), {})


def _matching(root: Path, pattern: str, speaker_of: dict[str, str]) -> dict[str, list[Path]]:
    """The files that fit a pattern, by id. Each id's speaker, if it has one, joins `speaker_of`."""
    parts = re.split(r"(\{id\}|\{speaker\}|\*\*/|\*)", pattern.removeprefix("./"))
    form = re.compile("".join(_FIELDS.get(part, re.escape(part)) for part in parts), re.IGNORECASE)
    stars = "".join(re.sub(r"\{.*", "*", p) if p in _FIELDS else glob.escape(p) for p in parts)
    found = defaultdict(list)
    for path in sorted(root.glob(stars, case_sensitive=False)):
        fits = form.fullmatch((relative := path.relative_to(root)).as_posix())
        # Editors keep old copies in hidden folders. Only a pattern that spells one out enters it.
        hidden = {part for part in relative.parts if part.startswith(".")} - {*pattern.split("/")}
        if fits is None or hidden or not path.is_file():
            continue
        name = utterance_id(fits.groupdict().get("id", path.stem))
        if speaker := utterance_id(fits.groupdict().get("speaker", "")):
            name = name if name.startswith(speaker) else f"{speaker}_{name}"
            speaker_of[name] = speaker
        found[name].append(path)
    if not found:
        raise UserError(f"{root / FILE_NAME}: no file fits {pattern}.")
    return dict(found)


def _bite_files(root: Path, described: Description, speakers: list[str]) -> dict[str, Path]:
    if described.bite_plane is None:
        return {}
    pattern = described.bite_plane.file
    if len(speakers) > 1 and "{speaker}" not in pattern:
        raise UserError(f"{root / FILE_NAME}: each speaker needs a bite plane: use {{speaker}}.")
    files = {speaker: root / pattern.replace("{speaker}", speaker) for speaker in speakers}
    for path in files.values():
        if not path.is_file():
            raise UserError(f"{path}: no such file (bite_plane in {FILE_NAME}).")
    return files


def _unknown(root: Path, excluded: list[str], ids: set[str]) -> list[tuple[str, str]]:
    message = f"{root / FILE_NAME}: `exclude` names {{}}, which the corpus does not have."
    return [("", message.replace("{}", name)) for name in excluded if name not in ids]
