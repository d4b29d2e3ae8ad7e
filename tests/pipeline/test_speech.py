"""Models from audio, through the stages."""

import base64
import json
import re

import kaldiio
import numpy as np
import pytest
import soundfile

from p2a_plugin import Articulator
from p2a_plugin.core.errors import UserError
from p2a_plugin.inputs.speech import Speech
from tests.pipeline.test_staleness import needs
from tests.writers import sound, utterance, write_csv


def test_a_click_and_a_spike_at_one_instant_are_dumped_on_one_frame(workspace):
    intervals, times, positions = utterance(0, 250)
    positions[times == 0.5, 0] += 100
    samples = np.zeros(int(intervals[-1][1] * 44100))
    samples[44100 // 2] = 0.9
    write_csv(workspace.corpus / "u00.csv", times, positions)
    (workspace.corpus / "u00.wav").unlink()
    soundfile.write(workspace.corpus / "u00.sph", samples, 44100, format="NIST")
    workspace.use_tmdn().run(1, 3, "--nj", 2)
    dump = workspace.root / "dump/train"
    ema, lsf = (kaldiio.load_scp(str(dump / name))["u00"] for name in ("ema.scp", "lsf/feats.scp"))
    assert len(ema) == len(lsf)
    assert ema[:, 0].argmax() == lsf[:, 40].argmax() == 100 - np.ceil(200 * intervals[1][0])


def test_the_number_of_jobs_changes_no_feature(workspace, finished_tmdn):
    workspace.use_tmdn().run(1, 3, "--nj", 3)
    ours, theirs = (each.root / "dump/train/lsf/feats.ark" for each in (workspace, finished_tmdn))
    assert ours.read_bytes() == theirs.read_bytes()


def test_the_table_and_the_coverage_follow_from_the_archives(finished_tmdn):
    def frames(scp):
        matrices = kaldiio.load_scp(str(scp))
        lines = map(str.split, (finished_tmdn.data / "test/durations").read_text().splitlines())
        return np.concatenate(
            [matrices[n][int(first) : -int(last)] for n, first, *_, last in lines]
        )

    folder, scores = finished_tmdn.experiment / "test", finished_tmdn.json("test/scores.json")
    reference = frames(finished_tmdn.data / "test/ema.scp")
    assert list(scores["variants"]) == ["low_pass", "mix1", "mix2", "mix4"]
    for name, variant in scores["variants"].items():
        pooled = np.sqrt(((frames(folder / f"ema_{name}.scp") - reference) ** 2).mean(0)).mean()
        assert variant["pooled_rmse_mm"] == pytest.approx(pooled, rel=1e-5)
    row = "|".join(f"{each['rmse_mm']:.3f}" for each in (*scores["variants"].values(), scores))
    assert f"|mean|{row}|" in (finished_tmdn.experiment / "RESULTS.md").read_text()

    deviations = np.abs(frames(folder / "ema.scp") - reference) / frames(folder / "std.scp")
    inside = [(deviations <= count).mean() for count in (1, 2)]
    assert [scores["within_1_std"], scores["within_2_std"]] == pytest.approx(inside)
    page = (finished_tmdn.experiment / "report.html").read_text("utf-8")
    assert f"in {inside[1]:.0%}." in page
    assert "± 2 std" in base64.b64decode(re.findall('base64,([^"]*)', page)[-1]).decode()


def test_a_packed_model_scores_the_same_with_no_dump_and_no_config(workspace, finished_tmdn):
    workspace.run(1)
    workspace.run(7, 8, "--download_model", finished_tmdn.experiment / "p2a_tiny.zip")
    scores = json.loads((workspace.root / "exp/p2a_tiny/test/scores.json").read_text("utf-8"))
    assert scores["channels"] == finished_tmdn.json("test/scores.json")["channels"]


def test_a_packed_model_hears_quiet_audio_as_the_predict_command_does(workspace, finished_tmdn):
    for path in workspace.corpus.glob("*.wav"):
        samples, rate = soundfile.read(path)
        soundfile.write(path, samples / 30, rate, "FLOAT")
    workspace.run(1)
    workspace.run(7, 7, "--download_model", finished_tmdn.packed)
    staged = kaldiio.load_scp(str(workspace.root / "exp/p2a_tiny/test/ema.scp"))["u15"]
    files = (workspace.corpus / f"u15.{suffix}" for suffix in ("TextGrid", "wav"))
    direct = Articulator.from_pretrained(finished_tmdn.packed)(*files).mm
    np.testing.assert_allclose(staged, direct[: len(staged)], atol=1e-3)


def test_changed_audio_redoes_what_was_made_from_it(workspace):
    workspace.use_tmdn(max_epoch=1).run(1, 7)
    for number, start, stage in (15, 8, 7), (0, 7, 3):
        louder = 2 * sound(utterance(number, 250)[0], 8000)
        soundfile.write(workspace.corpus / f"u{number:02d}.wav", louder, 8000)
        workspace.run(1)
        needs(workspace, start, stage)
    workspace.run(3, 6)
    assert (workspace.root / "exp/tiny.old1").exists()


def test_models_of_each_kind_live_side_by_side_and_a_tag_finds_their_inputs(workspace, monkeypatch):
    workspace.run(1, 6, "--tag", "phones")
    speech = "--train_args=--inputs speech --frontend mfcc --frontend_conf channel=1"
    needs(workspace, 6, 3, speech)
    workspace.run(3, 6, "--tag", "speech", speech)
    assert len(workspace.saved_config("speech")["speech_mean"]) == 13
    for tag in "speech", "phones":
        workspace.run(7, 8, "--train_config", "", "--tag", tag)
        scores = json.loads((workspace.root / f"exp/{tag}/test/scores.json").read_text("utf-8"))
        assert scores["rmse_mm"] < 0.7 * scores["baselines"]["training_mean"]["rmse_mm"]
    monkeypatch.setattr(Speech, "extract", None)
    workspace.run(3, 5, speech)


def test_missing_audio_stops_only_models_that_need_it(workspace):
    (workspace.corpus / "u03.wav").unlink()
    workspace.run(1, 4)
    with pytest.raises(
        UserError, match="wav.scp: the model needs audio, and there is none for u03"
    ):
        workspace.use_tmdn().run(3)
    cut = workspace.corpus / "u05.wav"
    cut.write_bytes(cut.read_bytes()[:4000])
    with pytest.raises(UserError, match="(?s)no audio file for u03.*u05.wav: ends at 0.25 s"):
        workspace.run(1)


def test_the_deviation_is_that_of_noise_which_audio_cannot_reveal(workspace):
    noise_mm = np.array([8.0, 6.0, 3.0, 5.0])
    for seed in range(16):
        _, times, positions = utterance(seed, 200)
        positions += noise_mm * np.random.default_rng(seed).normal(size=positions.shape)
        write_csv(workspace.corpus / f"u{seed:02d}.csv", times, positions)
    workspace.use_tmdn(max_epoch=20).run(1, 8)
    std = np.concatenate(
        list(kaldiio.load_scp(str(workspace.experiment / "test/std.scp")).values())
    )
    np.testing.assert_allclose(std.mean(0), noise_mm, rtol=0.15)
    assert workspace.json("test/scores.json")["within_1_std"] == pytest.approx(0.68, abs=0.06)


def test_a_long_set_is_dumped_in_a_byte_a_value_and_scored_exactly(
    workspace, encoders, monkeypatch
):
    encoder = {"name": str(encoders / "whisper"), "layers": [1, 2]}
    workspace.use("tuning/train_audio_best.yaml", frontend_conf=encoder, max_epoch=1).run(1, 3)
    (exact,) = workspace.root.glob("dump/train/*/feats.scp")
    monkeypatch.setenv("P2A_ENCODER", encoder["name"])
    monkeypatch.setattr("p2a_plugin.inputs.speech._LONGEST_EXACT_DUMP", 0)
    workspace.run(3, 9, "--dumpdir", workspace.root / "small")
    (compact,) = workspace.root.glob("small/train/*/feats.scp")
    assert (
        compact.with_suffix(".ark").stat().st_size < 0.27 * exact.with_suffix(".ark").stat().st_size
    )
    ours, theirs = (kaldiio.load_scp(str(scp))["u00"] for scp in (compact, exact))
    np.testing.assert_allclose(ours, theirs, atol=np.ptp(theirs) / 500)
    staged = kaldiio.load_scp(str(workspace.experiment / "valid/ema.scp"))["u12"]
    files = (workspace.corpus / f"u12.{suffix}" for suffix in ("TextGrid", "wav"))
    direct = Articulator.from_pretrained(workspace.packed)(*files).mm
    np.testing.assert_allclose(staged, direct[: len(staged)], atol=1e-4)
