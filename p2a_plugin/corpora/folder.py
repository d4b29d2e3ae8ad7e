"""A user's own recordings: `<id>.csv` or `<id>.ema`, `<id>.TextGrid` and `<id>.wav`.

The demo corpus is such a folder. A file named SIMULATED makes every report say so.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from p2a_plugin.corpora.corpus import SETS, Corpus, CorpusOptions
from p2a_plugin.corpora.listing import AUDIO_SUFFIXES, by_id, match, read_lists, utterance_id
from p2a_plugin.errors import UserError
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.records import Track
from p2a_plugin.formats.table import read_csv
from p2a_plugin.formats.textgrid import read_textgrid


def find(options: CorpusOptions) -> Corpus:
    root = options.root
    if root is None:
        raise UserError("Name the folder that holds your recordings with --corpus_dir DIR.")
    if not root.is_dir():
        raise UserError(f"{root}: no such folder (--corpus_dir).")
    files = list(root.iterdir())
    ema, labels = by_id(files, ".csv", ".ema"), by_id(files, ".textgrid")
    if not ema or not labels:
        raise UserError(f"{root}: expected <id>.csv or <id>.ema files, each with <id>.TextGrid.")

    texts = {name.lower(): paths[0] for name, paths in by_id(files, ".txt").items()}
    lists = read_lists({name: texts[name] for name in SETS if name in texts})
    ids, present = set().union(*lists.values()), ema.keys() | labels.keys()
    if "train" not in lists:
        ids |= present
    return Corpus(
        speaker=utterance_id(root.resolve().name),
        recordings=match(root, ids, ema, labels, by_id(files, *AUDIO_SUFFIXES)),
        lists=lists,
        read_ema=_read_ema,
        read_labels=partial(read_textgrid, tier=options.tier),
        simulated=(root / "SIMULATED").exists(),
        unused=tuple(sorted(present - ids)),
    )


def _read_ema(path: Path) -> Track:
    if path.suffix.lower() == ".csv":
        return read_csv(path)
    track = read_est(path)
    return replace(track, channels=tuple(name.lower() for name in track.channels))
