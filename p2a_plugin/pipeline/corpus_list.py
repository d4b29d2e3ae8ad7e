"""A config's `corpora`, or a shipped list such as open_english, as the parts that stage 1 joins."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_text, read_yaml_as_text
from p2a_plugin.corpora import CORPORA
from p2a_plugin.corpora.corpus import Part
from p2a_plugin.pipeline.shipped import CORPUS_DEFAULTS

_KEYS = "corpus", "corpus_dir", "speakers", "exclude", "name"


def listed_parts(config: Path) -> tuple[Part, ...]:
    """Return the entries under a config's `corpora`, whose paths start at the config's folder."""
    settings = read_yaml_as_text(config) if "corpora" in read_text(config) else None
    entries = settings.get("corpora") if isinstance(settings, dict) else None
    if entries in (None, "", "null", "~"):
        return ()
    if not isinstance(entries, list):
        raise UserError(f"{config}: `corpora` must be a list, as in [spire_ema, usc_timit].")
    return tuple(_part(entry, config) for entry in entries)


def located(parts: tuple[Part, ...], home_of: Callable[[str], Path]) -> Iterator[Part]:
    """Yield each part with its absolute folder, and a shipped list's parts in its place."""
    for part in parts:
        defaults = CORPUS_DEFAULTS[part.corpus]
        if defaults.parts:
            inner = tuple(replace(own, corpus_dir=part.corpus_dir) for own in defaults.parts)
            yield from located(inner, home_of)
        else:
            folder = part.corpus_dir or defaults.corpus_dir(home_of(part.corpus))
            yield replace(part, corpus_dir=str(Path(folder).resolve()) if folder else "")


def _part(entry: object, config: Path) -> Part:
    where = f"{config}: `corpora`"
    given = {"corpus": entry} if isinstance(entry, str) else entry
    if not isinstance(given, dict) or given.keys() - set(_KEYS):
        raise UserError(f"{where} takes names, or mappings of {', '.join(_KEYS)}, not {entry}.")
    values = [given.get(key, "") for key in _KEYS]
    corpus, folder, speakers, exclude, name = values
    if not all(isinstance(value, str) for value in (corpus, folder, name)):
        raise UserError(f"{where}: corpus, corpus_dir and name take one value each, in {entry}.")
    if (corpus := corpus or "folder") not in CORPORA:
        raise UserError(f"{where}: no corpus {corpus}. There are: {', '.join(CORPORA)}.")
    if corpus == "folder" and not folder:
        raise UserError(f"{where}: a folder needs its `corpus_dir`.")
    if CORPUS_DEFAULTS[corpus].parts and (speakers or exclude or name):
        raise UserError(f"{where}: {corpus} is a list itself. Name its corpora to choose in them.")
    if "/" in name:
        raise UserError(f"{where}: the name {name} goes into ids, and cannot hold a slash.")
    folder = folder and str(config.parent / Path(folder).expanduser())
    return Part(corpus, folder, _names(speakers), _names(exclude), name)


def _names(value: object) -> tuple[str, ...]:
    return tuple(
        map(str, value if isinstance(value, list) else str(value).replace(",", " ").split())
    )
