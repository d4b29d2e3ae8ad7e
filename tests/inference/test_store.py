import zipfile

import numpy as np
import pytest
import torch
from espnet_model_zoo.downloader import ModelDownloader

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import TimedPhones
from p2a_plugin.inference.predict import Source, predict
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.task.p2a_task import P2ATask
from tests.writers import TARGETS

LABELS = TimedPhones(("sil", "s", "a", "i", "sil"), (5, 20, 24, 20, 7))


def positions(model, utterances, batch_frames):
    return [each.ema for each in predict(model, list(map(Source, utterances)), batch_frames)]


@pytest.fixture
def packed(finished):
    return finished.experiment / "p2a_tiny.zip"


def test_a_packed_model_predicts_each_phones_position_in_mm(packed):
    (mm,) = positions(TrainedModel.from_packed(packed), [LABELS], 100)
    np.testing.assert_allclose(mm[[15, 37, 59]], [TARGETS[phone] for phone in "sai"], atol=1)
    assert len(mm) == 76
    assert (mm[:5] == mm[5]).all() and (mm[-7:] == mm[-8]).all()


def test_batching_changes_nothing(packed):
    model, other = TrainedModel.from_packed(packed), TimedPhones(("i", "a"), (3, 90))
    alone, together = (positions(model, [other, LABELS, other], size) for size in (1, 170))
    np.testing.assert_allclose(np.concatenate(alone), np.concatenate(together), atol=1e-4)


def test_an_unseen_phone_lies_among_the_known_ones(packed):
    (mm,) = positions(
        TrainedModel.from_packed(packed), [TimedPhones(("a", "?", "i"), (20, 20, 20))], 99
    )
    known = np.array(list(TARGETS.values()))
    assert (np.abs(mm[30] - known.mean(0)) < known.std(0)).all()


def test_the_model_zoo_unpacks_it_and_it_names_no_path(finished, packed, tmp_path):
    with zipfile.ZipFile(packed) as archive:
        assert b"/" not in archive.read("config.yaml") + archive.read("meta.yaml")
    files = ModelDownloader(tmp_path).download_and_unpack(str(packed))
    model, _ = P2ATask.build_model_from_file(files["train_config"], files["model_file"])
    best = torch.load(finished.experiment / "valid.loss.best.pth")
    torch.testing.assert_close(dict(model.state_dict()), dict(best), atol=0, rtol=0)


def test_weights_that_do_not_fit_are_refused(finished, tmp_path):
    weights = torch.load(finished.experiment / "valid.loss.best.pth")
    del weights["network.output.bias"]
    torch.save(weights, tmp_path / "w.pth")
    with pytest.raises(UserError, match="w.pth: the weights do not fit"):
        P2ATask.build_model_from_file(finished.experiment / "config.yaml", tmp_path / "w.pth")


def test_loading_runs_no_code(finished, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"weight": Touch()}, tmp_path / "w.pth")
    with pytest.raises(UserError, match="more than tensors"):
        TrainedModel.from_files(finished.experiment / "config.yaml", tmp_path / "w.pth")
    assert not (tmp_path / "ran").exists()
