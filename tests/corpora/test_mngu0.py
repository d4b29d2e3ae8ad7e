import shutil
import zipfile

import kaldiio
import numpy as np
import pytest

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora import mngu0
from p2a_plugin.corpora.corpus import CorpusOptions
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.models.trained import TrainedModel
from tests.writers import MNGU0_CHANNELS, write_est, write_mngu0, write_mngu0_normalised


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
    assert "(4 frames of tongue_tip)" in printed.err
    pages = [(workspace.experiment / name).read_text() for name in ("RESULTS.md", "report.html")]
    for page in printed.out, *pages:
        assert all(fact in page for fact in ("0.868", "best of 640 runs", "1137/63/63"))


@pytest.mark.parametrize("fault", ["is not set", "no such folder", "no trainfiles.txt"])
def test_a_wrong_path_says_what_to_get(tmp_path, fault):
    write_mngu0(tmp_path)
    shutil.rmtree(tmp_path / "mngu0_s1_ema_filesets")
    root = {"is not set": None, "no such folder": tmp_path / "typo"}.get(fault, tmp_path)
    with pytest.raises(
        UserError, match=f"{fault}.*inf.ed.ac.uk.*ema_basic.*lab.*wav.*filesets.*db.sh"
    ):
        mngu0.find(CorpusOptions(root))


@pytest.mark.parametrize(("corpus", "window"), [("mngu0", 10), ("mngu0_norm", 1)])
def test_the_normalised_packages_train_a_tmdn_as_they_are(workspace, capsys, corpus, window):
    workspace.corpus = workspace.root / "mngu0"
    tracks = write_mngu0_normalised(workspace.corpus, window)
    workspace.use_tmdn(max_epoch=15, batch_frames=64).run(1, 9, "--corpus", corpus)

    sets = {
        n: kaldiio.load_scp(str(workspace.data / n / "ema.scp")) for n in ("train", "valid", "test")
    }
    assert (list(sets["valid"]), list(sets["test"])) == (["mngu0_s1_0010"], ["mngu0_s1_0020"])
    for name, mm in sets["train"].items():
        np.testing.assert_allclose(mm, tracks[name], atol=1e-4)
    assert (workspace.data / "test/channels").read_text().split()[4:7] == [
        *("tongue_tip_x", "tongue_tip_y", "jaw_x")
    ]
    packed = workspace.experiment / "p2a_tiny.zip"
    assert TrainedModel.from_packed(packed).network.hidden.shape == (36, 8, 410 + 1)
    scores = workspace.json("test/scores.json")
    assert list(scores["baselines"]) == ["training_mean"]
    assert scores["rmse_mm"] < 0.5 * scores["baselines"]["training_mean"]["rmse_mm"]
    printed = capsys.readouterr().out
    assert all(fact in printed for fact in ("0.99", "1.57", "averaged over three frames"))
    assert "0.868" not in printed

    # Our own LSFs come from another analysis, so the model must not be given them.
    workspace.corpus = workspace.root / "basic"
    write_mngu0(workspace.corpus)
    workspace.run(1, 1, "--corpus", "mngu0")
    with pytest.raises(UserError, match="needs the LSFs of mngu0's lsf_norm"):
        workspace.run(7, 7, "--download_model", packed)


def test_with_both_kinds_present_each_recipe_takes_its_own(tmp_path):
    write_mngu0(tmp_path)
    write_mngu0_normalised(tmp_path, count=8)
    for find, kind in (mngu0.find, "basic"), (mngu0.find_normalised, "norm"):
        corpus = find(CorpusOptions(tmp_path))
        recording = corpus.recordings[corpus.lists["test"][0]]
        assert kind in recording.ema.parent.name
        present = [path is not None for path in (recording.labels, recording.audio, recording.lsf)]
        assert present == [kind == "basic", kind == "basic", kind == "norm"]


def test_normalised_packages_refuse_phone_models_and_lsfs_of_another_length(workspace):
    workspace.corpus = workspace.root / "mngu0"
    write_mngu0_normalised(workspace.corpus, window=1)
    with pytest.raises(UserError, match="takes phones, but .* has no labels.*train_audio_best"):
        workspace.run(1, 3, "--corpus", "mngu0_norm")
    path = workspace.corpus / "mngu0_s1_lsf_norm_1.0.1/mngu0_s1_0007.lsf"
    write_est(path, np.arange(149) / 200, np.zeros((149, 41)), range(41))
    with pytest.raises(UserError, match="0007.lsf: has 149 frames, but its EMA has 150"):
        workspace.run(1, 1, "--corpus", "mngu0_norm")
    write_est(path, np.arange(150) / 200, np.zeros((150, 82)), range(82))
    with pytest.raises(UserError, match="differ in their values a frame: .*82 in .*0007.lsf"):
        workspace.run(1, 1, "--corpus", "mngu0_norm")


def test_zips_renamed_folders_and_copies_side_by_side_give_the_same_data(workspace):
    workspace.corpus = root = workspace.root / "mngu0"
    write_mngu0(root)
    workspace.run(1, 1, "--corpus", "mngu0")
    clean = DataFolder.read(workspace.data / "train").digest
    write_mngu0_normalised(root, count=8)
    for folder in sorted(root.iterdir()):
        shutil.make_archive(str(folder), "zip", root, folder.name)
        if "_lab_" in folder.name:
            shutil.copytree(folder, root / "backup")
            folder.rename(root / "backup" / "phone_labels")
        else:
            shutil.rmtree(folder)
    with zipfile.ZipFile(root / "mngu0_s1_ema_filesets.zip", "a") as archive:
        archive.writestr("../../mngu0_s1_9999.lab", "outside")
    (root / "backup/loop").symlink_to(root)
    workspace.run(1, 2, "--corpus", "mngu0")
    assert DataFolder.read(workspace.data / "train").digest == clean
    (stray,) = workspace.root.rglob("mngu0_s1_9999.lab")
    assert stray.parent.parent == workspace.data / "unpacked"
    workspace.run(1, 2, "--corpus", "mngu0_norm")
    assert len(DataFolder.read(workspace.data / "train").unlabelled) == 4


def test_day_two_has_a_velum_and_no_published_figure(workspace, capsys):
    workspace.corpus = workspace.root / "mngu0"
    tracks = write_mngu0(workspace.corpus)
    channels = [name.replace("T3_", "velum_") for name in MNGU0_CHANNELS]
    for number, (name, values) in enumerate(tracks.items()):
        stem = workspace.corpus / f"mngu0_s1_{2000 + number}"
        write_est(stem.with_suffix(".ema"), np.arange(len(values)) / 200, values, channels)
        shutil.copy(workspace.corpus / f"mngu0_s1_lab_1.1.1/{name}.lab", stem.with_suffix(".lab"))
    workspace.run(1, 1, "--corpus", "mngu0")
    assert DataFolder.read(workspace.data / "train").channels[0] == "tongue_dorsum_x"
    workspace.run(1, 8, "--corpus", "mngu0", "--speakers", "day2")
    assert DataFolder.read(workspace.data / "train").channels[:3] == (
        "velum_x",
        "velum_y",
        "tongue_body_x",
    )
    assert "0.868" not in capsys.readouterr().out
