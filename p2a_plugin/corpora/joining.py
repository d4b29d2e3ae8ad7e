"""Several corpora as one, with ids and speakers that differ."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.corpora import find_corpus, listing
from p2a_plugin.corpora.corpus import SETS, Corpus, CorpusOptions, Part, Recording


def join(options: CorpusOptions) -> Corpus:
    """Find each of `options.parts`. Parts that share an id or a speaker put their name first."""
    names = Counter(part.title for part in options.parts)
    if twice := [name for name in names if names[name] > 1]:
        raise UserError(f"`corpora` lists {twice[0]} twice. Give each its own `name`.")
    found = {part: _find(part, options) for part in options.parts}
    taken = Counter(name for corpus in found.values() for name in _names_in(corpus))
    corpora = {
        part.title: _renamed(corpus, part, any(taken[name] > 1 for name in _names_in(corpus)))
        for part, corpus in found.items()
    }
    parts = list(corpora.values())
    everything = [recording for corpus in parts for recording in corpus.recordings.values()]
    if clashes := [
        name for name, count in Counter(r.name for r in everything).items() if count > 1
    ]:
        raise UserError(f"`corpora`: two corpora have {first_few(clashes)}. Give each a `name`.")
    assert options.root is not None
    speakers = listing.chosen_speakers(
        options.speakers, {r.speaker for r in everything}, options.root
    )
    recordings = {source.name: source for source in everything if source.speaker in speakers}
    others = {source.name for source in everything} - recordings.keys()
    listed = all(corpus.lists.keys() >= set(SETS) for corpus in parts)
    return Corpus(
        recordings,
        {name: [i for corpus in parts for i in corpus.lists[name]] for name in SETS if listed},
        partial(_read, {title: corpus.read_ema for title, corpus in corpora.items()}),
        partial(_read, {title: corpus.read_labels for title, corpus in corpora.items()}),
        [problem for corpus in parts for problem in corpus.problems if problem[0] not in others],
        [name for corpus in parts for name in corpus.known_bad],
        simulated=any(corpus.simulated for corpus in parts),
        unused=tuple(name for corpus in parts for name in corpus.unused),
        why_unused="Unlisted or without labels",
        other_files=tuple(path for corpus in parts for path in corpus.other_files),
        silence=tuple(dict.fromkeys(label for corpus in parts for label in corpus.silence)),
        read_span=partial(_read, {title: corpus.read_span for title, corpus in corpora.items()}),
        palates={name: trace for corpus in parts for name, trace in corpus.palates.items()},
        credits=tuple(dict.fromkeys(credit for corpus in parts for credit in corpus.credits)),
        test_speakers=tuple(n for corpus in parts for n in corpus.test_speakers if n in speakers),
        links_sentences=True,
        part_phone_sets={title: corpus.phone_set for title, corpus in corpora.items()},
    )


def _find(part: Part, options: CorpusOptions) -> Corpus:
    root = Path(part.corpus_dir) if part.corpus_dir else None
    corpus = find_corpus(part.corpus, replace(options, root=root, speakers=part.speakers, parts=()))
    ids = corpus.recordings.keys() | {name for name, _ in corpus.problems}
    if absent := [name for name in part.exclude if name not in ids]:
        raise UserError(f"`corpora`: {part.title} has no {first_few(absent)} to exclude.")
    return replace(corpus, known_bad=(*corpus.known_bad, *part.exclude))


def _names_in(corpus: Corpus) -> set[str]:
    return {*corpus.recordings, *(recording.speaker for recording in corpus.recordings.values())}


def _renamed(corpus: Corpus, part: Part, clashes: bool) -> Corpus:
    """Return a part's corpus under the names that it has in the whole."""

    def new(name: str) -> str:
        is_kept = not (clashes or part.name) or name in ("", part.title)
        return name if is_kept else f"{part.title}_{name}"

    recordings = {
        new(name): replace(
            old,
            name=new(name),
            speaker=new(old.speaker),
            sentence=old.sentence and f"{part.title}_{old.sentence}",
            within=(part.title, old),
        )
        for name, old in corpus.recordings.items()
    }
    return replace(
        corpus,
        recordings=recordings,
        lists={name: list(map(new, ids)) for name, ids in corpus.lists.items()},
        problems=[(new(name), message) for name, message in corpus.problems],
        known_bad=list(map(new, corpus.known_bad)),
        palates={new(speaker): trace for speaker, trace in corpus.palates.items()},
        test_speakers=tuple(map(new, part.test_speakers)),
    )


def _read[T](readers: Mapping[str, Callable[[Recording], T]], recording: Recording) -> T:
    assert recording.within is not None
    title, original = recording.within
    return readers[title](original)
