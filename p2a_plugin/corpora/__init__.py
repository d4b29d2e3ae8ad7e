"""One module a corpus: it finds the files, names the channels and gives the split."""

from collections.abc import Callable

from p2a_plugin.corpora import folder, hprc, mngu0, mocha_timit
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions

CORPORA: dict[str, Callable[[CorpusOptions], Corpus]] = {
    "demo": folder.find,
    "folder": folder.find,
    "hprc": hprc.find,
    "mngu0": mngu0.find,
    "mngu0_norm": mngu0.find_normalised,
    "mocha_timit": mocha_timit.find,
}
