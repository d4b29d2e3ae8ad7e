import shutil
import subprocess
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Segment
from p2a_plugin.formats.ctm import read_ctm
from p2a_plugin.formats.labels import Transcript, is_transcript, read_lab
from p2a_plugin.formats.textgrid import read_textgrid
from p2a_plugin.inference.input_files import Input, find_inputs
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
        ("0 1 a\nthe cat sat", "line 2: expected a time, not 'the'"),
        ("0.1 a\n0.2 b", "line 1: expected a time, not 'a'"),
        ("0 4000 a\n4000 8000 b\n8000 2880000 sil", "fits neither seconds nor HTK's"),
        ("0 0.5 a\n0.4 0.9 b", "overlaps"),
        ("#\n0.5 26 a\n0.4 26 b", "runs backward"),
        ("#\n0 0.5 a", "expected `end 26 phone`"),
        ("0 0.5 a\n0.5 0.6", "line 2: the file ends before"),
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


@given(
    phones=st.lists(st.sampled_from(["a", "a", "sil", "ax", "ax-h", "@U", "o^", "A:"]), min_size=1),
    form=st.sampled_from(["{0}^{1}-{2}+{3}={4}@1_2/A:0_0/B:1-1-2@1-1&1-4/J:9+8-2", "{1}-{2}+{3}"]),
    states=st.sampled_from([[""], ["[2]", "[3]", "[4]"]]),
)
def test_full_context_labels_give_the_central_phones(tmp_path_factory, phones, form, states):
    padded, lines = ["x", "x", *phones, "x", "x"], []
    for place in range(len(phones)):
        for state in states:
            start, label = len(lines) * 2_500_000, form.format(*padded[place : place + 5])
            lines.append(f"{start} {start + 2_500_000} {label}{state}\n")
    (path := tmp_path_factory.getbasetemp() / "hts.lab").write_text("".join(lines))
    length = len(states) / 4
    expected = [(place * length, (place + 1) * length, name) for place, name in enumerate(phones)]
    assert list(map(astuple, read_lab(path))) == expected


@pytest.mark.parametrize(
    ("text", "phones"),
    [
        ("separator ;\n#\n.1 121 m\n.2 121 t; *\n.3 121 a ; x\n.4 121 ; y\n", ["m", "t", "a", ""]),
        ("separator |\n#\n.1 121 m|1\n.2 121\n.3 121 a;\n", ["m", "", "a;"]),
        ("0\t0.1\tm\n0.1\t0.2\t\n0.2\t0.3\tax-h\n", ["m", "", "ax-h"]),
        ("0 .1 sil\n.1 .2 k+a\n.2 .3 k-a+t\n.3 .4 a-t\n", ["sil", "k", "a", "t"]),
    ],
)
def test_separators_blank_labels_and_word_edges(tmp_path, text, phones):
    (tmp_path / "a.lab").write_text(text)
    expected = [(place / 10, (place + 1) / 10, phone) for place, phone in enumerate(phones)]
    assert list(map(astuple, read_lab(tmp_path / "a.lab"))) == expected


@pytest.mark.parametrize("text", ["we saw a boat", "3 blind mice\n", "Hello.\nIt is 5.\n", "你好"])
def test_a_transcript_beside_audio_is_no_labels(tmp_path, text):
    lab, wav, ctm = (tmp_path / f"a.{suffix}" for suffix in ("lab", "wav", "ctm"))
    lab.write_text(text, "utf-8")
    with pytest.raises(Transcript, match="a.lab: a transcript"):
        read_lab(lab)
    assert find_inputs([tmp_path]) == ([Input("a", lab)], [])
    wav.touch()
    assert find_inputs([tmp_path]) == find_inputs([lab, wav]) == ([Input("a", None, wav)], [])
    assert Input("a", None, wav).beside(".lab") is None
    ctm.write_text("a 1 0 1 m\n")
    assert find_inputs([tmp_path]) == find_inputs([lab, wav, ctm]) == ([Input("a", ctm, wav)], [])


@pytest.mark.parametrize("text", ["", "0 0.5", "0.1 a\n0.2 b", "#\nword", "x^x-sil+m=a@1"])
def test_damaged_labels_do_not_pass_for_a_transcript(tmp_path, text):
    (tmp_path / "a.lab").write_text(text)
    assert not is_transcript(tmp_path / "a.lab")


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not installed")
@pytest.mark.parametrize(("kind", "form"), [("binary", ""), ("chronological", " text")])
def test_the_advice_for_praats_other_forms_works(tmp_path, kind, form):
    def save(source, command, target):
        script = tmp_path / "save.praat"
        script.write_text(f'Read from file: "{source}"\n{command}: "{target}"\n')
        subprocess.run(["praat", "--no-pref-files", "--run", script], check=True)

    write_textgrid(tmp_path / "a.TextGrid", INTERVALS)
    save("a.TextGrid", f"Save as {kind}{form} file", "b.TextGrid")
    with pytest.raises(UserError, match=f'b.TextGrid: a {kind} .*"Save as text file..."'):
        read_textgrid(tmp_path / "b.TextGrid")
    save("b.TextGrid", "Save as text file", "c.TextGrid")
    assert list(map(astuple, read_textgrid(tmp_path / "c.TextGrid"))) == INTERVALS
