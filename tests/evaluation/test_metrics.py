import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr

from p2a_plugin.core.records import TimedPhones, Utterance
from p2a_plugin.evaluation.baselines import Baselines
from p2a_plugin.evaluation.metrics import phone_errors, score


def utterance(ema, phones=("a",), durations=None):
    ema = np.array(ema, np.float32).reshape(len(ema), -1)
    return Utterance("u", ema, TimedPhones(tuple(phones), durations or (len(ema),)))


@given(st.lists(st.integers(6, 40), min_size=1, max_size=5), st.integers(0, 99))
def test_scores_against_a_plain_loop(lengths, seed):
    rng = np.random.default_rng(seed)
    predictions = [rng.normal(100, 3, (n, 3)) for n in lengths]
    utterances = [utterance(each + rng.normal(0, 2, each.shape)) for each in predictions]
    for each in utterances:
        each.ema[rng.integers(0, 6, 3), rng.integers(0, 3, 3)] = np.nan
    scores = score(utterances, predictions)
    for channel in range(3):
        pairs = [
            [
                (a, b)
                for a, b in zip(u.ema[:, channel].tolist(), p[:, channel], strict=True)
                if a == a
            ]
            for u, p in zip(utterances, predictions, strict=True)
        ]
        squares = [[(a - b) ** 2 for a, b in each] for each in pairs]
        assert scores.channel(channel) == pytest.approx(
            {
                "rmse_mm": np.mean([np.mean(each) ** 0.5 for each in squares]),
                "pearson": np.mean([pearsonr(*np.transpose(each))[0] for each in pairs]),
                "pooled_rmse_mm": np.mean(sum(squares, [])) ** 0.5,
            }
        )


def test_a_coil_absent_from_one_utterance_is_scored_on_the_others():
    utterances = [utterance([[0, np.nan], [2, np.nan]]), utterance([[0, 3], [2, 3]])]
    scores = score(utterances, [np.array([[1.0, 0], [3, 0]])] * 2)
    assert scores.overall() == {"rmse_mm": 2, "pearson": 1, "pooled_rmse_mm": 2}
    assert scores.channel(1)["pearson"] is None


def test_a_prediction_that_stands_still_is_not_excused():
    scores = score([utterance([1, 2, 3])] * 2, [np.c_[[1.0, 2, 3]], np.full((3, 1), 0.1)])
    assert scores.overall()["pearson"] == pytest.approx(0.5)


def test_phone_errors_pool_a_phones_frames():
    errors = phone_errors([utterance([1, 5, 7, np.nan], "aba", (1, 1, 2))], [np.zeros((4, 1))])
    assert errors == {"a": {"frames": 3, "rmse_mm": 5}, "b": {"frames": 1, "rmse_mm": 5}}


def test_baselines_take_means_from_training_and_smoothing_from_validation():
    steps = utterance([0] * 100 + [8] * 300, "ab", (100, 300))
    ramp = utterance(np.interp(np.arange(400), [60, 140], [0, 8]), "ab", (100, 300))
    sharp, smooth = (Baselines.fit([steps], [valid]) for valid in (steps, ramp))
    assert (sharp.smoothing_ms, smooth.smoothing_ms) == (5, 80)
    assert smooth.training_mean(ramp)[0] == 6
    unseen = utterance([0] * 60, "a?b", (20, 20, 20))
    assert sharp.phone_mean(unseen)[[0, 30, -1], 0] == pytest.approx([0, 6, 8])
