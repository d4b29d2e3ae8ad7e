import shutil
from itertools import product

import numpy as np

from p2a_plugin.corpora import hprc
from p2a_plugin.corpora.corpus import CorpusOptions
from p2a_plugin.formats.data_folder import DataFolder
from tests.corpora.test_folder import as_sensors
from tests.lab_writers import write_mview
from tests.writers import sound, utterance


def test_speakers_loose_or_zipped_are_split_by_sentence(workspace, capsys):
    workspace.corpus = workspace.root / "hprc"
    takes = product(["F01", "M02"], range(1, 6), "NF")
    for seed, (speaker, sentence, rate) in enumerate(takes):
        intervals, _, positions = utterance(seed, 100)
        folder = workspace.corpus / speaker / "data"
        folder.mkdir(parents=True, exist_ok=True)
        sensors = dict(zip(["LL", "ML", "TT"], as_sensors(positions).swapaxes(0, 1), strict=True))
        path = folder / f"{speaker}_B01_S0{sentence}_R01_{rate}.mat"
        write_mview(path, sensors, 100, sound(intervals, 8000), intervals)
        (folder / f"{speaker}_palate.mat").touch()
    shutil.make_archive(workspace.corpus / "M02", "zip", workspace.corpus / "M02")
    shutil.rmtree(workspace.corpus / "M02")

    def sets():
        folders = [DataFolder.read(workspace.data / name) for name in ("train", "valid", "test")]
        return [[each.name for each in data.utterances] for data in folders]

    workspace.use_tmdn(max_epoch=1).run(1, 8, "--corpus", "hprc")
    assert "test, mean of 2 speakers" in capsys.readouterr().out
    together = sets()
    assert [(len(ids), len({name[4:11] for name in ids})) for ids in together] == [
        (12, 3),
        (4, 1),
        (4, 1),
    ]
    workspace.run(1, 2, "--corpus", "hprc", "--speakers", "M02")
    assert sets() == [[name for name in ids if name.startswith("M02")] for ids in together]


def test_a_real_file_has_the_tongue_behind_the_lips(shared_data):
    corpus = hprc.find(CorpusOptions(shared_data / "hprc", may_write=False))
    track = corpus.read_ema(corpus.recordings["F01_B01_S01_R01_N"])
    coils = ["upper_lip", "lower_lip", "jaw", "tongue_tip", "tongue_body", "tongue_dorsum"]
    back, up = track.sensors(coils, "xy").mean(0).T
    assert len(track.channels) == 12 and (np.diff(back) > 0).all() and up[0] > up[1] + 20
