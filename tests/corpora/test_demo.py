import numpy as np

from p2a_plugin.formats.data_folder import DataFolder
from tests.workspace import ROOT

CORPUS = ROOT / "egs2/demo/p2a1/corpus"


def test_the_demo_is_small():
    assert sum(path.stat().st_size for path in CORPUS.iterdir()) < 15e6


def test_the_demo_is_clean_and_moves_like_speech(workspace, capsys):
    workspace.corpus = CORPUS
    workspace.run(1, 2, "--corpus", "demo")
    assert "Warning" not in capsys.readouterr().err
    assert "simulated" in (workspace.root / "exp/corpus_check.html").read_text("utf-8")

    train = DataFolder.read(workspace.data / "train")
    phones = np.concatenate(
        [np.repeat(u.labels.phones, u.labels.durations) for u in train.utterances]
    )
    mm = dict(zip(train.channels, np.concatenate([u.ema for u in train.utterances]).T, strict=True))

    def highest(values):
        return max(set(phones), key=lambda phone: values[phones == phone].mean())

    assert highest(mm["lower_lip_y"] - mm["upper_lip_y"]) in ("P", "B", "M")
    assert highest(mm["tongue_dorsum_y"]) in ("K", "G", "NG")
    back_to_front = "tongue_dorsum", "tongue_body", "tongue_tip", "jaw", "upper_lip"
    assert (np.diff([mm[f"{coil}_x"].mean() for coil in back_to_front]) < 0).all()
