import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from p2a_plugin.core.records import TimedPhones
from p2a_plugin.core.windows import join, windows
from p2a_plugin.phonetics.timed_phones import phones_within, stretches


@given(st.integers(0, 50), st.integers(1, 900), st.integers(20, 100), st.integers(2, 6))
def test_windows_of_a_signal_join_into_that_signal(start, length, size, overlap):
    signal = np.random.default_rng(length).normal(size=(start + length, 2)).astype(np.float32)
    places = windows(slice(start, start + length), size, overlap)
    assert max(each.stop - each.start for each in places) <= size
    whole = join(places, [signal[each] for each in places], start + length + 3)
    np.testing.assert_allclose(whole[start:-3], signal[start:], atol=1e-6)
    assert (whole[:start] == signal[start]).all() and (whole[-3:] == signal[-1]).all()


def test_overlaps_fade_and_gaps_are_straight():
    parts = [np.full((n, 1), value) for n, value in ((30, 0.0), (30, 1.0), (2, 5.0))]
    whole = join([slice(0, 30), slice(10, 40), slice(43, 45)], parts, 45)[:, 0]
    assert (
        whole[10] == 0
        and whole[29] == 1
        and 0 <= np.diff(whole[:40]).min() < np.diff(whole[:40]).max() < 0.1
    )
    assert whole[39:].tolist() == [1, 2, 3, 4, 5, 5]


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "sil"]), st.integers(0, 6)), min_size=1))
def test_stretches_hold_all_speech_and_only_short_pauses(pairs):
    labels = TimedPhones(*zip(*pairs, strict=True))
    by_frame = np.repeat(labels.phones, labels.durations)
    covered = np.zeros(len(by_frame), bool)
    for frames in stretches(labels, 3):
        own = phones_within(labels, frames)
        assert np.repeat(own.phones, own.durations).tolist() == by_frame[frames].tolist()
        assert "sil" * 4 not in "".join(by_frame[frames]) and by_frame[frames][0] != "sil"
        covered[frames] = True
    assert covered[by_frame != "sil"].all()
