"""The simulated corpus in egs2/demo/p2a1/corpus, which local/make_demo.py makes."""

from dataclasses import replace

from p2a_plugin.corpora import folder
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions


def find(options: CorpusOptions) -> Corpus:
    return replace(folder.find(options), speaker="demo", simulated=True)
