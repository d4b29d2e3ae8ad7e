"""One module a corpus: it finds the files, names the channels and gives the split."""

import pkgutil
from dataclasses import replace
from pathlib import Path

from p2a_plugin.corpora.corpus import Corpus, CorpusOptions, Credit
from p2a_plugin.formats.simulated import is_marked

# By name, so that a stage imports only its own corpus's readers.
CORPORA = {
    "demo": "demo:find",
    "folder": "folder:find",
    "hprc": "hprc:find",
    "mngu0": "mngu0:find",
    "mngu0_norm": "mngu0:find_normalised",
    "mocha_timit": "mocha_timit:find",
    "open_english": "joining:join",
    "pb2007": "pb2007:find",
    "spire_ema": "spire_ema:find",
    "usc_timit": "usc_timit:find",
    "xrmb": "xrmb:find",
}


def find_corpus(name: str, options: CorpusOptions) -> Corpus:
    """List a corpus's recordings, or those of `options.parts` if there are any."""
    if options.parts:
        return pkgutil.resolve_name(f"{__name__}.joining:join")(options)
    corpus = pkgutil.resolve_name(f"{__name__}.{CORPORA[name]}")(options)
    assert options.root is not None  # every corpus refuses None
    simulated = corpus.simulated or is_marked(options.root)
    return replace(corpus, simulated=simulated, credits=(credit_of(name, options.root),))


def credit_of(name: str, root: Path) -> Credit:
    """Return a corpus's licence and citation. A user's folder has only its name."""
    module = pkgutil.resolve_name(f"{__name__}.{CORPORA.get(name, 'folder').partition(':')[0]}")
    return getattr(module, "CREDIT", Credit(root.resolve().name))
