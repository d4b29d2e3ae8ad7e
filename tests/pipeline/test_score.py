import json
import shutil

import kaldiio
import numpy as np
import pytest

from tests.writers import CHANNELS, utterance, write_csv, write_lists, write_textgrid


def test_scores_json_can_be_recomputed_from_the_archives(finished):
    references = kaldiio.load_scp(str(finished.data / "test/ema.scp"))
    predictions = kaldiio.load_scp(str(finished.experiment / "test/ema.scp"))
    errors, correlations = [], []
    for line in (finished.data / "test/durations").read_text().splitlines():
        name, first, *_, last = line.split()
        a, b = (each[name][int(first) : -int(last)] for each in (references, predictions))
        errors.append(a - b)
        correlations += [np.corrcoef(a[:, n], b[:, n])[0, 1] for n in range(4)]
    rmse = np.mean([np.sqrt((each**2).mean(0)) for each in errors], 0)
    pooled = np.sqrt((np.concatenate(errors) ** 2).mean(0)).mean()

    scores = finished.json("test/scores.json")
    overall = [scores[key] for key in ("rmse_mm", "pearson", "pooled_rmse_mm")]
    assert overall == pytest.approx([rmse.mean(), np.mean(correlations), pooled], rel=1e-5)
    assert [scores["channels"][name]["rmse_mm"] for name in CHANNELS] == pytest.approx(rmse, 1e-5)
    assert scores["rmse_mm"] < 0.2 * scores["baselines"]["training_mean"]["rmse_mm"]
    assert f"|test|model|{rmse.mean():.3f}|" in (finished.experiment / "RESULTS.md").read_text()


def test_an_unseen_phone_is_named_wherever_the_score_is(workspace, capsys):
    intervals, _, _ = utterance(15, 250)
    intervals[3] = (*intervals[3][:2], "ʘ")
    write_textgrid(workspace.corpus / "u15.TextGrid", intervals)
    workspace.run(1, 8)
    printed = capsys.readouterr()
    assert workspace.json("test/scores.json")["unseen_phones"] == ["ʘ"]
    for text in printed.out, printed.err, (workspace.experiment / "report.html").read_text("utf-8"):
        assert "never seen in training, each predicted as an average phone: ʘ" in text


def test_every_report_on_simulated_data_says_so(workspace, capsys):
    (workspace.corpus / "SIMULATED").touch()
    workspace.run(1, 8, "--test_sets", "test train")
    assert workspace.json("test/scores.json")["simulated"] is True
    pages = [(workspace.experiment / n).read_text("utf-8") for n in ("RESULTS.md", "report.html")]
    for page in capsys.readouterr().out, *pages:
        assert "tiny on corpus (simulated)" in page
        assert "train: of 12 utterances, 12 are recordings that the model has learnt" in page


def test_a_packed_model_scores_the_same_on_columns_in_another_order(workspace, finished):
    for seed in range(16):
        _, times, positions = utterance(seed, 250)
        write_csv(workspace.corpus / f"u{seed:02d}.csv", times, positions[:, ::-1], CHANNELS[::-1])
    workspace.run(1)
    workspace.run(7, 8, "--download_model", finished.experiment / "p2a_tiny.zip")
    scores = json.loads((workspace.root / "exp/p2a_tiny/test/scores.json").read_text("utf-8"))
    expected = finished.json("test/scores.json")["channels"]["lip_y"]
    assert scores["channels"]["lip_y"] == pytest.approx(expected)


def test_the_scores_count_what_training_or_a_pretrained_model_has_seen(workspace, finished):
    for suffix in ".csv", ".TextGrid", ".wav":
        shutil.copy(workspace.corpus / f"u00{suffix}", workspace.corpus / f"u15{suffix}")
    workspace.run(1, 8)
    assert workspace.json("test/scores.json")["shared_with_training"]["content"] == 1
    assert (
        "test: of 2 utterances, 1 are recordings"
        in (workspace.experiment / "RESULTS.md").read_text()
    )

    # The pretrained model has learnt u00 to u11.
    write_lists(
        workspace.corpus,
        [f"u{n:02d}" for n in range(14, 1, -1)],
        ["train.txt", "valid.txt", "test.txt"],
    )
    workspace.configure(pretrained=str(finished.packed), max_epoch=1)
    workspace.run(1, 9)
    shared = workspace.json("test/scores.json")["shared_with_training"]
    assert shared == {"content": 2, "sentence": 2, "complete": True}
    workspace.run(7, 8, "--download_model", workspace.packed)
    passed_on = json.loads((workspace.root / "exp/p2a_tiny/test/scores.json").read_text("utf-8"))
    assert passed_on["shared_with_training"] == shared


def test_a_start_from_a_pretrained_model_that_never_trained_is_forgotten(
    workspace, finished, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    workspace.configure(pretrained=str(finished.packed), max_epoch=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("p2a_plugin.pipeline.stages.train.run_task", interrupt)
        workspace.run(1, 6)
    assert (workspace.experiment / "pretrained_on.json").exists()
    workspace.configure(pretrained=None)
    workspace.run(6)
    assert not (workspace.experiment / "pretrained_on.json").exists()
