"""Each fault is planted in the demo corpus, and must be the only one found."""

import base64
import re
from dataclasses import replace

import numpy as np
import pytest

from p2a_plugin.bin import p2a_stage
from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import TimedPhones
from p2a_plugin.corpora.checks.survey import Survey
from p2a_plugin.formats.data_folder import DataFolder
from tests.workspace import ROOT
from tests.writers import utterance, write_csv, write_textgrid


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    p2a_stage.main(["prepare", f"--corpus_dir={ROOT}/egs2/demo/p2a1/corpus", f"--datadir={folder}"])
    return DataFolder.read(folder / "train")


def found(demo, change=None, labelled=True):
    """`change` alters the positions of the utterance at a place, in place."""
    utterances = [replace(each, ema=each.ema.copy()) for each in demo.utterances]
    for place, each in enumerate(utterances if change else []):
        change(place, each.ema)
    if not labelled:
        utterances = [replace(n, labels=TimedPhones.unlabelled(len(n.ema))) for n in utterances]
    data = replace(demo, utterances=tuple(utterances))
    return {each.title: each.cases for each in Survey.of(data, [data]).findings if each.cases}


def sizes(cases):
    return [float(re.search(r"([-+.\d]+) m[ms]", case)[1]) for case in cases]


@pytest.mark.parametrize("labelled", [True, False])
def test_a_clean_corpus_raises_nothing(demo, labelled):
    assert found(demo, labelled=labelled) == {}


def test_a_re_attached_coil(demo):
    def change(place, mm):
        mm[:, demo.channels.index("tongue_body_y")] -= 2 * (place >= 50)

    ((title, (case,)),) = found(demo, change).items()
    assert title == "Jumps" and case.startswith("tongue_body_y")
    assert demo.utterances[50].name in case and sizes([case]) == pytest.approx([-2], abs=0.4)


def test_slow_drift_is_no_jump(demo):
    def change(place, mm):
        mm[:, 0] += 6 * place / 128

    ((title, cases),) = found(demo, change).items()
    assert title == "Drift" and sizes(cases) == pytest.approx([5.5], abs=0.6)


def test_a_drop_out_and_a_spike(demo):
    def change(place, mm):
        mm[100:107, 2] += np.nan if place == 3 else 0
        mm[150, 5] += 4 * (place == 9)

    findings = found(demo, change)
    assert findings.pop("Drop-outs") == [
        f"{demo.utterances[3].name} (7 frames of {demo.channels[2][:-2]})"
    ]
    (case,) = findings.pop("Spikes")
    assert case.startswith(f"{demo.utterances[9].name} ({demo.channels[5]}") and "0.75 s" in case
    assert not findings


def test_a_nodding_head(demo):
    rng = np.random.default_rng(0)

    def change(_, mm):
        mm[:, 1::2] += 4 * np.sin(np.arange(len(mm)) / 200 + rng.uniform(0, 7))[:, None]

    ((title, cases),) = found(demo, change).items()
    assert title.startswith("Head movement") and cases[0].endswith("in y")
    assert sizes(cases) == pytest.approx([4 / 2**0.5], abs=0.4)


@pytest.mark.parametrize(("ms", "labelled"), [(80, True), (-150, True), (80, False)])
def test_a_delay(demo, ms, labelled):
    def change(_, mm):
        mm[:] = mm[(np.arange(len(mm)) - ms // 5).clip(0, len(mm) - 1)]

    ((title, cases),) = found(demo, change, labelled).items()
    assert title.startswith("Delay") and sizes(cases) == pytest.approx(
        [abs(ms)] * (1 + labelled), abs=10
    )
    assert all(("behind" if ms > 0 else "ahead of") in case for case in cases)


def test_positions_of_other_utterances_fit_at_no_delay(demo):
    def change(place, mm):
        other = demo.utterances[place - 1].ema[::-1]
        mm[:] = np.pad(other, ((0, 999), (0, 0)), "reflect")[: len(mm)]

    cases = found(demo, change)["Delay between the streams"]
    assert len(cases) == 2 and all("at no shift" in case for case in cases)


def test_one_sentence_said_over_and_over_is_no_fault_of_timing(demo):
    data = replace(
        demo, utterances=tuple(replace(demo.utterances[0], name=f"r{n}") for n in range(16))
    )
    survey = Survey.of(data, [data])
    ((delay,),) = survey.delays.values()
    assert "too few different sentences" in str(delay)
    assert not [each for each in survey.findings if each.cases and "Delay" in each.title]


def test_a_long_phone_is_named(demo):
    first = demo.utterances[0]
    labels = TimedPhones(("AA",), (450,))
    data = replace(demo, utterances=(replace(first, ema=first.ema[:450], labels=labels),))
    cases = {finding.title: finding.cases for finding in Survey.of(data, [data]).findings}
    assert cases["Phones of more than 2 s"] == [f"{first.name} (AA, 2.2 s)"]


def test_the_page_and_the_terminal_name_lengths_and_phones(workspace, finished, capsys):
    assert "Nothing odd found" in (finished.root / "exp/corpus_check.html").read_text("utf-8")
    write_textgrid(workspace.corpus / "u00.TextGrid", [(0, 0.3, "<b>")])
    write_textgrid(workspace.corpus / "u15.TextGrid", [(0, 0.9, "new")])
    _, times, positions = utterance(1, 250)
    write_csv(workspace.corpus / "u01.csv", times[:-125], positions[:-125])
    (workspace.corpus / "u02.wav").write_bytes(b"RIFF")
    workspace.run(1, 2, "--overlay", "0-3 9-12")
    page, printed = (
        (workspace.root / "exp/corpus_check.html").read_text("utf-8"),
        capsys.readouterr().err,
    )
    for case in "u01 (+0.5", "u02 (unreadable)", "s of speech cut)", "u00 (-0.":
        assert case in page and case in printed
    assert "<li>&lt;b&gt;</li>" in page and "<li>new</li>" in page
    figures = [base64.b64decode(each).decode() for each in re.findall('base64,([^"]*)', page)]
    assert "lip_y (mm)" in figures[0] and "utterances 9 to 12" in figures[1]
    with pytest.raises(UserError, match="no utterance is numbered 70 to 85"):
        workspace.run(2, 2, "--overlay", "70-85")
