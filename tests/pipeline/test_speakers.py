"""Speakers whose mouths differ in origin, size and coils, and a condition that moves the tongue."""

import json

import kaldiio
import numpy as np
import onnxruntime
import pytest

from p2a_plugin import Articulator, UserError
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.phonetics.timed_phones import speech_span
from p2a_plugin.pipeline.study.report import against_best
from p2a_plugin.pipeline.study.statistics import System
from tests.workspace import Workspace
from tests.writers import CHANNELS, utterance, write_csv, write_textgrid

# Each speaker's origin, and how large their movements are.
MOUTHS = {"anna": (0, 1.0), "ben": (66, 1.5), "cleo": (-30, 0.8)}
MIDDLE, RAISED_MM = np.array([110, -10, -8, -22]), 3.0


def write_speakers(workspace, conditions=False):
    """All read the same 16 sentences. Ben has no lip coil."""
    for path in workspace.corpus.iterdir():
        path.unlink()
    ids = {(who, seed): f"{who}{seed:02d}" for who in MOUTHS for seed in range(16)}
    for (who, seed), name in ids.items():
        (origin, size), (intervals, times, mm) = MOUTHS[who], utterance(seed, 200)
        mm = origin + MIDDLE + size * (mm - MIDDLE + [0, RAISED_MM * conditions * (seed % 2), 0, 0])
        count = 2 if who == "ben" else 4
        write_csv(workspace.corpus / f"{name}.csv", times, mm[:, :count], CHANNELS[:count])
        write_textgrid(workspace.corpus / f"{name}.TextGrid", intervals)
    lists = {
        "speakers": [f"{name} {who}" for (who, _), name in ids.items()],
        "conditions": [f"{name} {['calm', 'tense'][seed % 2]}" for (_, seed), name in ids.items()],
        "valid": [name for (_, seed), name in ids.items() if seed in (12, 13)],
        "test": [name for (who, seed), name in ids.items() if seed > 13 + (who == "anna")],
        "train": [name for (_, seed), name in ids.items() if seed < 12],
    }
    for name, lines in lists.items():
        (workspace.corpus / f"{name}.txt").write_text("\n".join(lines))
    return workspace


@pytest.fixture(scope="module")
def pooled(tmp_path_factory):
    workspace = write_speakers(Workspace(tmp_path_factory.mktemp("pooled"), epochs=8), True)
    workspace.configure(inputs=["phones", "condition", "speaker"])
    workspace.run(1, 9)
    return workspace


def speech(workspace, name, speaker):
    utterances = DataFolder.read(workspace.data / name).utterances
    return {
        u.name: (u.ema[(span := speech_span(u.labels)[1])], span)
        for u in utterances
        if u.speaker == speaker
    }


def test_the_zip_gives_each_speakers_score_and_the_headline_is_their_mean(pooled):
    model, scores = Articulator.from_pretrained(pooled.packed), pooled.json("test/scores.json")
    assert (model.speakers, model.conditions) == (tuple(MOUTHS), ("calm", "tense"))
    errors = {}
    for who in MOUTHS:
        own = []
        for name, (reference, span) in speech(pooled, "test", who).items():
            condition = model.conditions[int(name[-2:]) % 2]
            mm = model(pooled.corpus / f"{name}.TextGrid", speaker=who, condition=condition).mm
            assert mm.shape[1] == (2 if who == "ben" else 4)
            own.append(np.sqrt(((mm[span] - reference[:, : mm.shape[1]]) ** 2).mean(0)).mean())
        errors[who], baselines = np.mean(own), scores["speakers"][who]["baselines"]
        assert scores["speakers"][who]["rmse_mm"] == pytest.approx(errors[who], abs=1e-4)
        assert errors[who] < 0.4 * baselines["training_mean"]["rmse_mm"] < 4
        for file in "RESULTS.md", "report.html":
            assert f"test, {who} (" in (pooled.experiment / file).read_text("utf-8")
    assert scores["rmse_mm"] == pytest.approx(np.mean([*errors.values()]), abs=1e-4)
    assert scores["utterances"] == 5


def test_without_a_speaker_the_mouth_is_the_stated_average(pooled, p2a, tmp_path):
    labels, model = pooled.corpus / "anna00.TextGrid", Articulator.from_pretrained(pooled.packed)
    assert (
        "average mouth of 3 speakers" in p2a("predict", pooled.packed, labels, "--out", tmp_path)[2]
    )
    average, anna = model(labels).mm, model(labels, speaker="anna").mm
    # Only two speakers have the lip, yet it keeps its place beside the tongue.
    np.testing.assert_allclose((average - anna).mean(0), (66 - 30) / 3, atol=1.5)
    assert average[:, 0].std() / anna[:, 0].std() == pytest.approx((1 + 1.5 + 0.8) / 3, abs=0.1)
    assert (
        "are anna, ben, cleo"
        in p2a("predict", pooled.packed, labels, "--out", tmp_path, "--speaker", "x")[2]
    )


def test_a_condition_moves_the_prediction_as_it_moved_the_speaker(pooled, p2a, tmp_path):
    model = Articulator.from_pretrained(pooled.packed, speaker="anna")
    labels, heights = pooled.corpus / "anna14.TextGrid", {}
    for condition in "calm", None, "tense":
        heights[condition] = model(labels, condition=condition)["tongue_tip_y"].mean()
    assert heights["tense"] - heights["calm"] == pytest.approx(RAISED_MM, abs=0.6)
    assert heights["calm"] + 0.5 < heights[None] < heights["tense"] - 0.5
    with pytest.raises(UserError, match="no condition 'angry', only calm, tense"):
        model(labels, condition="angry")
    with pytest.raises(UserError, match="takes no mood"):
        model(labels, mood="calm")

    assert p2a("export", pooled.packed, "--speaker", "anna", "--out", tmp_path / "m.onnx")[0] == 0
    result = model([(0, 0.1, "s"), (0.1, 0.1999, "a")], condition="tense")
    given = {"phones": [1 + model.phones.index(phone) for phone in "sa"], "durations": [20, 20]}
    given |= {"condition": [[0.0, 1.0]] * 40, "speaker": [[1.0, 0.0, 0.0]] * 40}
    (mm,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, given)
    np.testing.assert_allclose(mm, result.mm, atol=1e-4)


def test_the_zip_scores_the_same_when_downloaded(pooled, workspace):
    write_speakers(workspace, True).run(1)
    workspace.run(7, 8, "--download_model", pooled.packed)
    scores = json.loads((workspace.root / "exp/p2a_tiny/test/scores.json").read_text("utf-8"))
    assert scores["channels"] == pooled.json("test/scores.json")["channels"]


def test_a_held_out_speaker_lends_only_their_mean_and_deviation(workspace):
    write_speakers(workspace).configure(max_epoch=8)
    workspace.run(1, 9, "--test_speakers", "cleo")
    scores, saved = workspace.json("test/scores.json"), workspace.saved_config()
    assert list(scores["speakers"]) == ["cleo"] and list(scores["baselines"]) == ["training_mean"]
    assert Articulator.from_pretrained(workspace.packed).speakers == ("anna", "ben")
    outside = np.concatenate([mm for mm, _ in speech(workspace, "calibration", "cleo").values()])
    predicted, errors = kaldiio.load_scp(str(workspace.experiment / "test/ema.scp")), []
    for name, (reference, span) in speech(workspace, "test", "cleo").items():
        standard = (predicted[name][span] - saved["ema_mean"]) / saved["ema_std"]
        mm = standard * outside.std(0) + outside.mean(0)
        errors.append(np.sqrt(((mm - reference) ** 2).mean(0)).mean())
    assert scores["rmse_mm"] == pytest.approx(np.mean(errors), abs=1e-3) and np.mean(errors) < 0.7
    assert "does not know cleo" in (workspace.experiment / "RESULTS.md").read_text("utf-8")


def test_another_labs_model_is_scored_as_on_an_unseen_speaker(workspace, finished):
    for seed in range(16):
        _, times, mm = utterance(seed, 250)
        write_csv(workspace.corpus / f"u{seed:02d}.csv", times, 40 + MIDDLE + 2 * (mm - MIDDLE))
    workspace.run(1)
    workspace.run(7, 8, "--download_model", finished.packed)
    scores = json.loads((workspace.root / "exp/p2a_tiny/test/scores.json").read_text("utf-8"))
    assert scores["unseen"]
    assert scores["rmse_mm"] == pytest.approx(
        2 * finished.json("test/scores.json")["rmse_mm"], rel=1e-3
    )


def test_a_study_holds_out_each_speaker_in_turn(workspace, p2a):
    write_speakers(workspace).run(1)
    (study := workspace.root / "s.yaml").write_text("{config: tiny.yaml, folds: speakers}")
    status, shown, messages = p2a("study", study, *workspace.options())
    assert status == 0, messages
    errors = []
    for number, who in enumerate(MOUTHS, 1):
        fold = workspace.root / f"exp/study_s/fold{number}"
        sets = {name: DataFolder.read(fold / "data" / name) for name in ("train", "valid", "test")}
        assert [who in {u.speaker for u in n.utterances} for n in sets.values()] == [
            False,
            False,
            True,
        ]
        errors.append(
            json.loads((fold / "runs/base_seed0/result.json").read_text())["test"]["rmse_mm"]
        )
        assert f"{who:7}  {errors[-1]:16.3f}" in shown
    assert f"{np.mean(errors):.3f}" in shown


def test_a_pooled_experiment_that_learnt_raw_positions_still_scores_and_packs(
    workspace, monkeypatch
):
    """Release 0.1.0 dumped and learnt each speaker's own mm."""
    write_speakers(workspace).configure(inputs=["phones", "speaker"], max_epoch=10)
    with monkeypatch.context() as patch:
        patch.setattr("p2a_plugin.pipeline.targets.Targets._moves", lambda *_: False)
        workspace.run(1, 6)
    workspace.run(7, 9)
    assert workspace.json("test/scores.json")["rmse_mm"] < 6
    model = Articulator.from_pretrained(workspace.packed, speaker="ben")
    assert model(workspace.corpus / "ben14.TextGrid")["tongue_tip_x"].mean() == pytest.approx(
        176, abs=6
    )


def test_systems_that_were_scored_on_other_utterances_are_not_compared():
    labelled = System("phones", {}, [], np.ones((2, 3, 2)), None, None, ["anna"] * 3)
    everyone = System("audio", {}, [], np.ones((2, 4, 2)), None, None, ["anna"] * 3 + ["ben"])
    assert against_best(everyone, labelled) == "not comparable: other utterances"
    worse = System("worse", {}, [], labelled.errors + 1, None, None, labelled.speakers)
    assert against_best(worse, labelled) == "+1.000 (+1.000 to +1.000)"


def test_tuning_matches_conditions_and_channels_by_name(pooled, workspace):
    write_speakers(workspace, True)
    conditions = workspace.corpus / "conditions.txt"
    conditions.write_text(conditions.read_text().replace("calm", "weary"))
    settings = {"pretrained": str(pooled.packed), "optim_conf": {"lr": 1e-12}, "max_epoch": 1}
    workspace.configure(inputs=["phones", "condition"], **settings)
    workspace.run(1, 9, "--speakers", "ben")
    old, new = (Articulator.from_pretrained(n.packed).model.network for n in (pooled, workspace))
    assert old.posture[1, :2].abs().sum() > 0.01
    np.testing.assert_allclose(new.posture.data, [old.posture.data[1, :2], [0, 0]], atol=1e-6)
