from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Segment
from p2a_plugin.formats.ctm import read_ctm
from p2a_plugin.formats.labels import read_lab
from p2a_plugin.formats.textgrid import read_textgrid
from tests.writers import write_textgrid

INTERVALS = [(0, 0.25, ""), (0.25, 0.5, "pʰ"), (0.5, 0.75, 'a"')]
HEAD = 'File type = "ooTextFile"\nObject class = "TextGrid"\n0 1 <exists> 1 "IntervalTier" '


@given(
    phones=st.lists(st.text('a"!1[]=ʂ#-', max_size=4), min_size=1, max_size=6),
    form=st.sampled_from(["long_textgrid", "short_textgrid"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_any_textgrid_that_praatio_writes_comes_back(
    tmp_path_factory, phones, form, encoding, newline
):
    path = tmp_path_factory.getbasetemp() / "any.TextGrid"
    intervals = [(n / 8, (n + 1) / 8, phone) for n, phone in enumerate(phones)]
    write_textgrid(path, intervals, form)
    path.write_text(path.read_text("utf-8"), encoding, newline=newline)
    assert [astuple(each) for each in read_textgrid(path)] == intervals


def test_real_alignments_read_as_in_praatio(shared_data):
    paths = sorted((shared_data.parent / "stem-e2va/alignments").glob("*.TextGrid"))[::20]
    assert paths
    for path in paths:
        expected = textgrid.openTextgrid(str(path), True).getTier("phones").entries
        assert [astuple(each) for each in read_textgrid(path)] == list(map(tuple, expected))


def test_signs_exponents_comments_and_spellings(tmp_path):
    path = tmp_path / "a.TextGrid"
    path.write_text(
        HEAD + '"seg" 0 1 2 ! 2 "intervals"\n-0.5 5e-2 "e\u0301" 5e-2 1 " t s "', "utf-8"
    )
    assert read_textgrid(path) == [Segment(-0.5, 0.05, "é"), Segment(0.05, 1, "t_s")]


def test_a_rounding_gap_is_no_pause(tmp_path):
    (tmp_path / "a.TextGrid").write_text(HEAD + '"phones" 0 1 2 0 0.5 "a" 0.5004 1 "b"')
    assert read_textgrid(tmp_path / "a.TextGrid")[1].start == 0.5


def test_an_unclear_tier_is_never_guessed(tmp_path):
    path = tmp_path / "a.TextGrid"
    write_textgrid(path, INTERVALS, tier="Laute")
    with pytest.raises(UserError, match="'words', 'Laute'.*--tier"):
        read_textgrid(path)
    assert len(read_textgrid(path, "Laute")) == 3


@pytest.mark.parametrize(
    ("tier", "cause"),
    [
        ('"phones" 0 1 2 0 0.5 "a"', "ends too early"),
        ('"phones" 0 1 1 0 0.5 "a" 0.5 1 "b"', "more intervals"),
        ('"phones" 0 1 2 0 0.6 "a" 0.5 1 "b"', "overlaps"),
        ('"phones" 0 1 1 0.6 0.5 "a"', "runs backward"),
        ('"phones" 0 1 0', "no phones"),
        ('"words" 0 1 1 0 1 "hello"', "expected one interval tier"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, tier, cause):
    (tmp_path / "a.TextGrid").write_text(HEAD + tier)
    with pytest.raises(UserError, match=rf"a\.TextGrid.*{cause}"):
        read_textgrid(tmp_path / "a.TextGrid")


def test_esps_tells_the_header_mark_from_the_silence_phone(tmp_path):
    (tmp_path / "a.lab").write_text("separator ;\n#\n 0.1 26 #\n\n 0.25 26 @U\n 0.5 26 #\n")
    expected = [Segment(0, 0.1, "#"), Segment(0.1, 0.25, "@U"), Segment(0.25, 0.5, "#")]
    assert read_lab(tmp_path / "a.lab") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 250 sil\n250 900 a", "fits neither seconds nor HTK's"),
        ("0 4000 sil\n4000 46000 a", "fits neither seconds nor HTK's"),
        ("the cat sat", "line 1: expected a time, not 'the'"),
        ("0 0.5 a\n0.4 0.9 b", "overlaps"),
        ("#\n0.5 26 a\n0.4 26 b", "runs backward"),
        ("#\n0 0.5 a", "expected `end 26 phone`"),
        ("0 0.5 a\n0.5 0.6", "line 2: expected `start end phone`"),
        ("", "no phones"),
    ],
)
def test_a_lab_file_that_is_ambiguous_or_disordered_is_named(tmp_path, text, cause):
    (tmp_path / "a.lab").write_text(text)
    with pytest.raises(UserError, match=f"a.lab.*{cause}"):
        read_lab(tmp_path / "a.lab")


def test_a_ctm_rounded_to_hundredths_has_neither_gaps_nor_overlaps(tmp_path):
    (tmp_path / "a.ctm").write_text(
        "u 1 0.00 0.13 a_B\nu 1 0.12 0.12 b_E 0.9\nu 1 0.25 0.25 c\nu 1 1 1 d"
    )
    expected = [(0, 0.12, "a"), (0.12, 0.25, "b"), (0.25, 0.5, "c"), (1, 2, "d")]
    assert [astuple(each) for each in read_ctm(tmp_path / "a.ctm")["u"]] == expected
