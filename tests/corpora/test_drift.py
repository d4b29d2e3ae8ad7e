import json

import kaldiio
import numpy as np
import pytest

from p2a_plugin.core.records import TimedPhones, Utterance
from p2a_plugin.corpora.drift import Drift
from tests.writers import utterance, write_csv


def still(name, mm, speaker="a"):
    return Utterance(name, np.full((3, 1), mm, np.float32), TimedPhones.unlabelled(3), speaker)


def test_the_trend_is_a_weighted_mean_in_the_order_of_the_numbers():
    means = np.random.default_rng(0).normal(size=12)
    train = [still(f"u{2 * n}", mm) for n, mm in enumerate(means)]
    drift = Drift(sorted(train, key=lambda each: each.name), 2)
    expected = [
        np.average(means, weights=np.exp(-((np.arange(12) - n) ** 2) / 8)) for n in range(12)
    ]
    expected = np.array(expected) - means.mean()
    np.testing.assert_allclose([drift.offset(each)[0] for each in train], expected, atol=1e-4)
    others = [drift.offset(still(name, 99))[0] for name in ("u9", "u99", "a")]
    assert others == pytest.approx([expected[4:6].mean(), expected[-1], expected[0]], abs=1e-4)


def test_each_speaker_has_a_trend_and_a_gap_in_a_channel_has_none():
    first = [still("1", 10), still("1", 70, "b"), still("1", np.nan, "c")]
    drift = Drift([*first, still("2", 14), still("2", 62, "b")], 0.1)
    assert [drift.offset(still("2", 0, speaker))[0] for speaker in "abcd"] == [2, -4, 0, 0]


def test_through_the_recipe_it_removes_drift_and_never_sees_the_test_positions(workspace, capsys):
    def write(seed, shift):
        _, times, positions = utterance(seed, 250)
        write_csv(workspace.corpus / f"u{seed:02d}.csv", times, positions + shift)

    for seed in range(16):
        write(seed, seed)
    sets = {"valid": {3, 11}, "test": {4, 12}}
    for name, seeds in (sets | {"train": set(range(16)) - {3, 4, 11, 12}}).items():
        (workspace.corpus / f"{name}.txt").write_text("".join(f"u{n:02d}\n" for n in seeds))
    workspace.configure(max_epoch=10)
    workspace.run(1, 8)
    off = workspace.json("test/scores.json")
    assert "Drift normalisation" not in capsys.readouterr().out and not off["drift_normalisation"]

    workspace.configure(drift_normalisation=True, drift_width=2)
    workspace.run(3, 9)
    on = workspace.json("test/scores.json")
    assert "Drift normalisation is on" in capsys.readouterr().out and on["drift_normalisation"]
    trend = on["with_trend"]
    assert trend["rmse_mm"] < 0.5 * off["rmse_mm"] < on["rmse_mm"]
    assert on["baselines"] == off["baselines"]
    assert (
        trend["baselines"]["phone_mean"]["rmse_mm"]
        < 0.5 * off["baselines"]["phone_mean"]["rmse_mm"]
    )
    assert (
        f"|test|model, with the trend|{trend['rmse_mm']:.3f}|"
        in (workspace.experiment / "RESULTS.md").read_text()
    )
    workspace.run(7, 8, "--download_model", workspace.experiment / "p2a_tiny.zip")
    packed = json.loads((workspace.root / "exp/p2a_tiny/test/scores.json").read_text("utf-8"))
    assert packed["channels"] == on["channels"]

    before = np.array(kaldiio.load_scp(str(workspace.experiment / "test/ema.scp"))["u04"])
    write(4, 9)
    workspace.run(1, 7)
    np.testing.assert_array_equal(
        kaldiio.load_scp(str(workspace.experiment / "test/ema.scp"))["u04"], before
    )
