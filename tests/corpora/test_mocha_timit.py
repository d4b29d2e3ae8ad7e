import io
import shutil
import tarfile

import numpy as np
import pytest
import soundfile

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora import mocha_timit
from p2a_plugin.corpora.corpus import CorpusOptions
from p2a_plugin.formats.data_folder import DataFolder
from tests.lab_writers import label_text
from tests.mirror import serving
from tests.writers import sound, utterance, write_est

CHANNELS = "ui_x li_x ul_x ll_x tt_x ui_y li_y ul_y ll_y tt_y "
CHANNELS += "tb_x td_x v_x **** bn_x tb_y td_y v_y **** bn_y"
REST_MM = [0, 2, -10, -11, 12, 0, -20, 4, -19, -12, 30, 45, 58, 0, -3, -5, -4, 8, 0, 60]
ARCHIVE = "fsew0_v1.1.tar.gz"


def write_speaker(folder, speaker="fsew0", numbers=range(1, 13)):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        intervals, times, positions = utterance(number, 500)
        stem = folder / f"{speaker}_{number:03d}"
        mm = np.tile(positions - positions.mean(0), 5) + REST_MM
        write_est(stem.with_suffix(".ema"), times, 100 * mm, CHANNELS.split())
        stem.with_suffix(".lab").write_text(
            label_text("seconds", "", intervals).replace("sil", "breath", 1), "utf-8"
        )
        soundfile.write(stem.with_suffix(".wav"), sound(intervals, 16000), 16000, format="NIST")


def tar_of(folder, prefix=""):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, prefix + path.name)
    return content.getvalue()


@pytest.fixture
def server(tmp_path):
    write_speaker(tmp_path / "source")
    files = {ARCHIVE: tar_of(tmp_path / "source"), "LICENCE.txt": b"research only"}
    with serving("mocha_timit", files) as site:
        yield site


@pytest.fixture
def empty(workspace):
    workspace.corpus = workspace.root / "downloads"
    return workspace


def test_from_the_server_to_twelve_channels_beside_the_papers_figure(empty, server, capsys):
    empty.run(1, 8, *server.options)
    assert (empty.corpus / "LICENCE.txt").read_text() == "research only"
    assert len(list(empty.data.glob("unpacked/*/LICENCE.txt"))) == 1
    valid, test = (DataFolder.read(empty.data / name) for name in ("valid", "test"))
    names = [each.name for each in (*valid.utterances, *test.utterances)]
    assert names == ["fsew0_002", "fsew0_012", "fsew0_006"]
    assert test.utterances[0].labels.phones[0] == "sil"

    scores = empty.json("test/scores.json")
    twelve = [each["rmse_mm"] for name, each in scores["channels"].items() if "velum" not in name]
    assert (len(twelve), len(scores["channels"])) == (12, 14)
    printed = " ".join(capsys.readouterr().out.split())
    assert f"test model, 12 channels without the velum {np.mean(twelve):.3f}" in printed
    assert "fsew0, 12 channels 1.54" in printed
    empty.run(1, 1, *server.options)
    assert len(server.asked) == 2


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_continues(empty, server, resumes):
    server.limit, server.resumes = 150_000, resumes
    with pytest.raises(UserError, match=f"(?s){ARCHIVE}: the download failed.*Run again"):
        empty.run(1, 1, *server.options)
    held, server.limit = (empty.corpus / f"{ARCHIVE}.part").stat().st_size, None
    empty.run(1, 1, *server.options)
    assert held > 0 and server.asked[-1] == (ARCHIVE, f"bytes={held}-")
    assert (empty.corpus / ARCHIVE).read_bytes() == server.files[ARCHIVE]


@pytest.mark.parametrize("damage", [lambda c: c[:-999], lambda c: c[:-8] + b"wrong..."])
def test_a_damaged_archive_is_named_and_leaves_nothing(empty, server, damage):
    server.files[ARCHIVE] = damage(server.files[ARCHIVE])
    with pytest.raises(UserError, match=f"{ARCHIVE}: damaged or cut short"):
        empty.run(1, 1, *server.options)
    assert not list((empty.data / "unpacked").iterdir())


def test_an_archive_cannot_write_outside_its_folder(empty, server, tmp_path):
    server.files[ARCHIVE] = tar_of(tmp_path / "source", "../../")
    with pytest.raises(UserError, match="refused, since .* outside the destination"):
        empty.run(1, 1, *server.options)
    assert not list(empty.root.rglob("*.ema"))


def test_a_local_copy_needs_no_server_and_known_bad_utterances_are_left_out(empty, server, capsys):
    write_speaker(empty.corpus / "my copy", "msak0", range(111, 123))
    (empty.corpus / "my copy/msak0_118.ema").write_bytes(b"corrupt")
    empty.run(1, 2, *server.options, "--speakers", "msak0")
    assert "Left out by name: msak0_118." in capsys.readouterr().err and not server.asked


def test_further_speakers_have_gaps_and_may_lack_labels_and_a_velum(empty, server, tmp_path):
    for speaker, name in ("maps0", "maps0.tar.gz"), ("ffes0", "unchecked/ffes0.tar.gz"):
        write_speaker(folder := tmp_path / speaker, speaker, [1, 2, 3, 4, 6, 461])
        (folder / f"{speaker}_003.ema").unlink()
        for labels in folder.glob("maps0*.lab"):
            labels.unlink()
        server.files[name] = tar_of(folder, f"{speaker}/")
    empty.run(1, 1, *server.options, "--speakers", "ffes0 maps0")
    train = DataFolder.read(empty.data / "train")
    assert [u.name for u in train.utterances] == ["ffes0_001", "ffes0_004", *train.unlabelled]
    assert train.unlabelled == ["maps0_001", "maps0_004"]
    velum = train.select(["velum_x"]).utterances
    assert np.isfinite(velum[0].ema).all() and np.isnan(velum[2].ema).all()


def test_a_real_utterance_has_its_known_positions(shared_data, tmp_path):
    for path in (shared_data / "mocha").glob("fsew0_001.*"):
        shutil.copy(path, tmp_path)
    corpus = mocha_timit.find(CorpusOptions(tmp_path, may_write=False))
    track = corpus.read_ema(recording := corpus.recordings["fsew0_001"])
    means = track.sensors(["tongue_tip", "upper_lip"], "xy").mean(0)
    np.testing.assert_allclose(means, [[11.5, -11.9], [-9.6, 4.1]], atol=0.06)
    assert [each.phone for each in corpus.read_labels(recording)[:4]] == ["sil"] * 3 + ["dh"]
