"""One module a corpus: it finds the files, names the channels and gives the split."""

import pkgutil

from p2a_plugin.corpora.corpus import Corpus, CorpusOptions

# By name, so that a stage imports only its own corpus's readers.
CORPORA = {
    "demo": "folder:find",
    "folder": "folder:find",
    "hprc": "hprc:find",
    "mngu0": "mngu0:find",
    "mngu0_norm": "mngu0:find_normalised",
    "mocha_timit": "mocha_timit:find",
}


def find_corpus(name: str, options: CorpusOptions) -> Corpus:
    return pkgutil.resolve_name(f"{__name__}.{CORPORA[name]}")(options)
