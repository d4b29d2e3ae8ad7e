import shutil

import kaldiio
import numpy as np
import pytest

from p2a_plugin.corpora import mngu0
from p2a_plugin.corpora.corpus import CorpusOptions
from p2a_plugin.errors import UserError
from tests.writers import MNGU0_CHANNELS, write_est, write_mngu0


def test_from_the_packages_to_scores_beside_the_published_ones(workspace, capsys):
    workspace.corpus = workspace.root / "mngu0"
    tracks = write_mngu0(workspace.corpus)
    normalised = workspace.corpus / "ema_norm"
    normalised.mkdir()
    write_est(normalised / "mngu0_s1_0007.ema", [0, 0.005], np.zeros((2, 2)), ["T1_x", "T1_y"])
    workspace.run(1, 8, "--corpus", "mngu0")

    channels = (workspace.data / "test/channels").read_text().split()
    prepared = kaldiio.load_scp(str(workspace.data / "test/ema.scp"))
    assert list(prepared) == ["mngu0_s1_0007", "mngu0_s1_0008"]
    assert len(channels) == 12
    for ours, theirs in [
        ("tongue_tip_x", "T1_py"),
        ("tongue_body_y", "T2_pz"),
        ("tongue_dorsum_x", "T3_py"),
        ("jaw_y", "jaw_pz"),
        ("upper_lip_x", "upperlip_py"),
        ("lower_lip_y", "lowerlip_pz"),
    ]:
        centimetres = tracks["mngu0_s1_0007"][:, MNGU0_CHANNELS.index(theirs)]
        mm = prepared["mngu0_s1_0007"][:, channels.index(ours)]
        np.testing.assert_allclose(mm, 10 * centimetres, atol=1e-3)
    assert {"s", "S", "@U"} < set(
        (workspace.root / "dump/token_list/tokens.txt").read_text().split()
    )

    assert 0 < workspace.json("test/scores.json")["channels"]["tongue_tip_x"]["rmse_mm"] < 6
    printed = capsys.readouterr()
    assert "mngu0_s1_0007 (4 frames)" in printed.err
    pages = [(workspace.experiment / name).read_text() for name in ("RESULTS.md", "report.html")]
    for page in printed.out, *pages:
        assert all(fact in page for fact in ("0.868", "best of 640 runs", "1137/63/63"))


@pytest.mark.parametrize("fault", ["is not set", "no such folder", "no .lab files"])
def test_a_wrong_path_says_what_to_get(tmp_path, fault):
    write_mngu0(tmp_path)
    shutil.rmtree(tmp_path / "mngu0_s1_lab_1.1.1")
    root = {"is not set": None, "no such folder": tmp_path / "typo"}.get(fault, tmp_path)
    with pytest.raises(
        UserError, match=f"{fault}.*mngu0.org.*ema_basic.*lab.*wav.*filesets.*db.sh"
    ):
        mngu0.find(CorpusOptions(root))
