"""The Haskins Production Rate Comparison database (Tiede et al., 2017).

Eight American English speakers read 720 sentences at a normal and at a fast rate. One MVIEW file
holds an utterance's positions, audio and phones.
"""

import re
from dataclasses import replace

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora import listing
from p2a_plugin.corpora.corpus import Corpus, CorpusOptions, Credit
from p2a_plugin.corpora.description import Axes, Description
from p2a_plugin.corpora.folder import read_labels
from p2a_plugin.corpora.sensors import SensorReader

CREDIT = Credit("HPRC", "", "Tiede et al., 2017, the Haskins Production Rate Comparison database")
# Speaker, block and sentence, then repetition and rate.
_NAME = re.compile(r"([FM]\d+)_(B\d+_S\d+)_R\d+_([NF])\.mat", re.IGNORECASE)
_RATES = {"N": "normal", "F": "fast"}
_HOW_TO_GET = (
    "Get the Haskins Production Rate Comparison database from its makers, and set HPRC to the "
    "folder that holds its .mat files or its zips, in db.sh or in the environment."
)


def find(options: CorpusOptions) -> Corpus:
    root = listing.existing_root(options, "HPRC", _HOW_TO_GET)

    def wanted(name: str) -> bool:
        fits = _NAME.fullmatch(name)
        return fits is not None and fits[1] in (options.speakers or [fits[1]])

    files = listing.files_with_zips(root, options, wanted)
    fields = {path.stem: fits for path in files if (fits := _NAME.fullmatch(path.name))}
    if not fields:
        raise UserError(f"{root}: found no file like F01_B01_S01_R01_N.mat. {_HOW_TO_GET}")
    speakers = listing.chosen_speakers(
        options.speakers, {fits[1] for fits in fields.values()}, root
    )
    ids = {name: fits[1] for name, fits in fields.items() if fits[1] in speakers}
    matched, problems = listing.match(root, ids, listing.by_id(files, ".mat"))
    recordings = {
        name: replace(item, sentence=fields[name][2], condition=_RATES[fields[name][3].upper()])
        for name, item in matched.items()
    }
    reader = SensorReader(Description(axes=Axes(back="-x", up="z")))
    return Corpus(recordings, {}, reader, read_labels, problems)
