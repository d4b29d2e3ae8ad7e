import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from p2a_plugin.core.records import Segment, TimedPhones
from p2a_plugin.phonetics.timed_phones import Vocabulary, speech_span, to_frames


@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "b", "", "#", None]), st.integers(0, 60)), max_size=30
    ),
    st.integers(1, 200),
)
def test_each_frame_has_the_phone_at_its_instant(parts, frame_count):
    segments, by_millisecond = [], []
    for phone, milliseconds in parts:
        start = len(by_millisecond)
        by_millisecond += [phone if phone in ("a", "b") else "sil"] * milliseconds
        if phone is not None:  # a gap in the labels
            segments.append(Segment(start / 1000, len(by_millisecond) / 1000, phone))
    labels = to_frames(segments, frame_count)
    expected = (by_millisecond + ["sil"] * 1000)[::5][:frame_count]
    assert np.repeat(labels.phones, labels.durations).tolist() == expected
    assert min(labels.durations) > 0


def test_only_outer_silence_is_cut():
    labels = TimedPhones(("sil", "#", "a", "sil", "b", "sil"), (2, 1, 3, 4, 5, 6))
    assert speech_span(labels) == (TimedPhones(("a", "sil", "b"), (3, 4, 5)), slice(3, 15))


def test_the_vocabulary_holds_only_phones_that_training_sees():
    vocabulary = Vocabulary.of([TimedPhones(("sil", "s", "x", "S", "sil"), (1, 1, 0, 1, 1))])
    assert vocabulary.tokens == ("<unk>", "S", "s")
    assert vocabulary.frames(TimedPhones(("s", "x", "S"), (2, 1, 1))).tolist() == [2, 2, 0, 1]
