"""The clean corpus, saved again as each lab would have it, prepares to the same data."""

import numpy as np
import pytest
import scipy.io
import soundfile
import yaml
from scipy.spatial.transform import Rotation

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora import folder
from p2a_plugin.corpora.corpus import CorpusOptions
from p2a_plugin.formats.data_folder import DataFolder
from tests.lab_writers import label_text, write_mview, write_named_wave, write_pos, write_wave
from tests.writers import CHANNELS, sound, utterance, write_csv

NUMBERED = {"sensors": {"tongue_tip": 3, "lip": 1}, "axes": {"back": "-x", "up": "z"}}


def describe(workspace, **description):
    (workspace.corpus / "corpus.yaml").write_text(yaml.safe_dump(description, sort_keys=False))


def as_sensors(positions, count=3):
    """[samples, sensors, 3] with x forward and z up: the lip first, and the tongue tip third."""
    sensors = np.full((len(positions), count, 3), 3.0)
    sensors[:, [2, 0], 0], sensors[:, [2, 0], 2] = -positions[:, [0, 2]], positions[:, [1, 3]]
    return sensors


def replace_files(workspace, pattern, write):
    for path in workspace.corpus.glob(pattern):
        path.unlink()
    for seed in range(16):
        write(workspace.corpus / f"u{seed:02d}", *utterance(seed, 250))


def assert_same(workspace, finished, tolerance=1e-3):
    workspace.run(1)
    ours, clean = (DataFolder.read(each.data / "train") for each in (workspace, finished))
    assert ours.channels == clean.channels
    for a, b in zip(ours.utterances, clean.utterances, strict=True):
        assert (a.name, a.labels) == (b.name, b.labels)
        np.testing.assert_allclose(a.ema, b.ema, atol=tolerance)


EMA_FORMS = {
    "ag500": (
        lambda p, mm: write_pos(p.with_suffix(".pos"), as_sensors(mm, 12)),
        NUMBERED | {"rate": 250},
    ),
    "ag501": (lambda p, mm: write_pos(p.with_suffix(".pos"), as_sensors(mm, 16), 250), NUMBERED),
    "wave": (lambda p, mm: write_wave(p.with_suffix(".tsv"), as_sensors(mm), 250), NUMBERED),
    "wave by name": (
        lambda p, mm: write_named_wave(p.with_suffix(".tsv"), as_sensors(mm), 250),
        NUMBERED | {"sensors": {"tongue_tip": "B5-P02-CH0", "lip": 1}},
    ),
    "mview": (
        lambda p, mm: write_mview(
            p.with_suffix(".mat"),
            dict(zip(["L", "X", "TT"], as_sensors(mm).swapaxes(0, 1), strict=True)),
            250,
        ),
        {"sensors": {"tongue_tip": "TT", "lip": "L"}},
    ),
    "npy in cm": (
        lambda p, mm: np.save(p, np.pad(mm / 10, ((0, 0), (1, 0)))),
        {"columns": ["-", *CHANNELS], "rate": 250, "unit": "cm"},
    ),
    "mat in 0.01 mm": (
        lambda p, mm: scipy.io.savemat(
            p.with_suffix(".mat"), {"m": 100 * as_sensors(mm).reshape(-1, 9)}
        ),
        NUMBERED | {"values_per_sensor": 3, "rate": 250, "unit": 0.01},
    ),
    "csv with z up": (
        lambda p, mm: write_csv(
            p.with_suffix(".csv"),
            np.arange(len(mm)) / 250,
            mm,
            [n.replace("_y", "_z") for n in CHANNELS],
        ),
        {"axes": {"back": "x", "up": "z"}},
    ),
}


@pytest.mark.parametrize("form", EMA_FORMS)
def test_each_kind_of_ema_file(workspace, finished, form):
    write, description = EMA_FORMS[form]
    replace_files(workspace, "*.csv", lambda stem, _, __, mm: write(stem, mm))
    describe(workspace, **description)
    assert_same(workspace, finished)


@pytest.mark.parametrize("form", ["seconds", "htk", "esps", "ctm", "one ctm"])
def test_each_kind_of_label_file(workspace, finished, form):
    def write(stem, intervals, *_):
        path = stem.with_name("all") if form == "one ctm" else stem
        with path.with_suffix(".ctm" if "ctm" in form else ".lab").open(
            "a", encoding="utf-8"
        ) as file:
            file.write(label_text(form.split()[-1], stem.name, intervals))

    replace_files(workspace, "*.TextGrid", write)
    assert_same(workspace, finished)


def test_an_aligners_transcripts_beside_its_textgrids_are_no_labels(workspace, finished):
    (workspace.corpus / "u00.lab").write_text("the cat sat")
    assert_same(workspace, finished)


def test_a_delay_is_undone(workspace, finished):
    def write(stem, _, times, mm):
        write_csv(
            stem.with_suffix(".csv"),
            np.arange(len(mm) + 20) / 250,
            np.pad(mm, ((20, 0), (0, 0)), "reflect", reflect_type="odd"),
        )

    replace_files(workspace, "*.csv", write)
    describe(workspace, delay=0.08)
    assert_same(workspace, finished, 0.01)


@pytest.mark.parametrize("hand", [1, -1], ids=["right-handed", "left-handed"])
def test_a_moving_head_is_held_still_and_turned_to_its_bite_plane(workspace, finished, hand):
    head = [[15, 0, 70], [-90, 70, 15], [-90, -70, 15]]  # nasion and mastoids
    rng = np.random.default_rng(0)

    def record(path, sensors):
        sensors = np.concatenate([sensors, np.tile(head, (len(sensors), 1, 1))], 1)
        start, nod = (
            rng.normal(0, 0.5, 3),
            np.outer(np.sin(np.arange(len(sensors)) / 30), [0.1, 0.2, 0.05]),
        )
        turns = Rotation.from_rotvec(start + nod).as_matrix()
        write_pos(path, (sensors @ turns + 40 * (start + nod)[:, None]) * [1, hand, 1], 250)

    replace_files(
        workspace, "*.csv", lambda stem, _, __, mm: record(stem.with_suffix(".pos"), as_sensors(mm))
    )
    record(
        workspace.corpus / "bite.pos", np.tile([[0, 0, 0], [-40, 20, 0], [-40, -20, 0]], (99, 1, 1))
    )
    plane = {"file": "bite.pos", "front": 1, "left": 2, "right": 3}
    describe(workspace, sensors=NUMBERED["sensors"], reference=[4, 5, 6], bite_plane=plane)
    assert_same(workspace, finished)


def test_without_a_bite_plane_the_head_is_moved_to_its_first_pose(workspace, finished):
    def write(stem, _, __, mm):
        head = np.tile([[15, 0, 70], [-90, 70, 15], [-90, -70, 15]], (len(mm), 1, 1))
        pose = int(stem.name[1:]) * np.array([0.03, 0.05, 0.02])
        turned = np.concatenate([as_sensors(mm), head], 1) @ Rotation.from_rotvec(pose).as_matrix()
        write_pos(stem.with_suffix(".pos"), turned + 40 * pose, 250)

    replace_files(workspace, "*.csv", write)
    describe(workspace, **NUMBERED, reference=[4, 5, 6])
    assert_same(workspace, finished)


@pytest.mark.parametrize("relative", [False, True], ids=["raw", "corrected by the Wave"])
@pytest.mark.parametrize("nodding", [0, 1])
def test_one_six_degree_sensor_holds_the_head_still(workspace, finished, relative, nodding):
    nasion, mounting = np.array([15, 0, 70]), Rotation.from_rotvec([0.3, -1.1, 0.6])
    rng = np.random.default_rng(0)

    def record(path, sensors):
        nod = np.outer(np.sin(np.arange(len(sensors)) / 30), [0.1, 0.3, 0.05]) * nodding
        head, shift = Rotation.from_rotvec(rng.normal(0, 0.5, 3) + nod), [0, 40, -300] + 90 * nod
        others = [
            mounting.inv().apply(mm - nasion) if relative else head.apply(mm) + shift
            for mm in sensors.swapaxes(0, 1)
        ]
        quaternions = {3: np.roll((head * mounting).as_quat(), 1, axis=1)}
        write_named_wave(path, np.stack([*others, head.apply(nasion) + shift], 1), 250, quaternions)

    replace_files(
        workspace, "*.csv", lambda stem, _, __, mm: record(stem.with_suffix(".tsv"), as_sensors(mm))
    )
    plate = np.tile([[0.0, 0, 0], [-40, 20, 0], [-40, -20, 0]], (99, 1, 1))
    record(workspace.corpus / "bite.tsv", plate)
    plane = {"file": "bite.tsv", "front": 1, "left": 2, "right": 3}
    describe(workspace, sensors=NUMBERED["sensors"], reference="B5-P02-CH1", bite_plane=plane)
    assert_same(workspace, finished)


def test_further_silence_labels_and_the_phone_set(workspace, finished):
    def write(stem, intervals, *_):
        text = label_text("seconds", "", intervals).replace("sil", "_", 1).replace("sil", "NOISE")
        stem.with_suffix(".lab").write_text(text, "utf-8")

    replace_files(workspace, "*.TextGrid", write)
    describe(workspace, silence=["_", "NOISE"], phone_set="ipa")
    assert_same(workspace, finished)
    assert folder.find(CorpusOptions(workspace.corpus)).phone_set == "ipa"


def test_hidden_folders_hold_no_recordings(workspace):
    (hidden := workspace.corpus / ".ipynb_checkpoints").mkdir()
    (hidden / "u14-checkpoint.csv").write_bytes((workspace.corpus / "u14.csv").read_bytes())
    (workspace.corpus / "train.txt").unlink()
    describe(workspace, files={"ema": "**/{id}.csv"})
    assert len(folder.find(CorpusOptions(workspace.corpus)).recordings) == 16


def test_patterns_speakers_and_exclusions(workspace):
    for path in sorted(workspace.corpus.iterdir()):
        if path.suffix != ".txt":
            number = int(path.stem[1:])
            target = (
                workspace.corpus
                / ["Zoë", "Al B"][number % 2]
                / path.suffix[1:]
                / f"take {number // 2:03d}{path.suffix}"
            )
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)
        else:
            path.unlink()
    files = {"ema": "{speaker}/csv/take {id}.csv", "labels": "{speaker}/*/take {id}.textgrid"}
    (workspace.corpus / "Zoë/csv/take 003.csv").write_text("broken")
    describe(workspace, files=files, exclude=["Zoë_003"])

    def speakers():
        tables = [
            (workspace.data / n / "utt2spk").read_text("utf-8") for n in ("train", "valid", "test")
        ]
        return dict(line.split() for line in "".join(tables).splitlines())

    workspace.run(1, 2)
    assert len(speakers()) == 15 and speakers()["Al_B_003"] == "Al_B"
    workspace.run(1, 2, "--speakers", "Zoë", "--exclude", "Zoë_000")
    assert sorted(speakers()) == [f"Zoë_00{n}" for n in (1, 2, 4, 5, 6, 7)]
    for option in "--speakers=Al_B", "--exclude=Zoë_001":
        with pytest.raises(UserError, match="Run stage 1 first"):
            workspace.run(2, 2, option)
    describe(workspace, files=files, exclude=["Zoë_003"], unit="cm")
    with pytest.raises(UserError, match="has changed since"):
        workspace.run(2)


def test_audio_alone_trains_a_model_from_speech_and_says_so(workspace, capsys):
    for path in workspace.corpus.glob("*.TextGrid"):
        path.unlink()
    with pytest.raises(UserError, match="takes phones, but .* has no labels"):
        workspace.run(1, 3)
    workspace.use_tmdn(max_epoch=1).run(1, 8)
    tested = DataFolder.read(workspace.data / "test").utterances
    assert f"test: {len(tested)} utterance(s) have no labels" in capsys.readouterr().out
    frames = sum(len(each.ema) for each in tested)
    assert workspace.json("test/scores.json")["frames"] == frames


def test_an_mview_file_brings_its_own_labels_and_audio(workspace):
    def write(stem, intervals, _, mm):
        sensors = dict(zip(["LL", "ML", "TT"], as_sensors(mm).swapaxes(0, 1), strict=True))
        write_mview(stem.with_suffix(".mat"), sensors, 250, sound(intervals, 8000), intervals)

    replace_files(workspace, "u*", write)
    workspace.run(1)
    data = DataFolder.read(workspace.data / "test")
    assert data.channels == ("tongue_tip_x", "tongue_tip_y", "lower_lip_x", "lower_lip_y")
    intervals = utterance(14, 250)[0]
    assert data.utterances[0].labels.phones == tuple(phone or "sil" for *_, phone in intervals)
    np.testing.assert_allclose(
        soundfile.read(data.audio()["u14"])[0], sound(intervals, 8000), atol=1e-6
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "u00.pos: its sensors are only numbered"),
        ("sensors: {lip: 1}", "which way its axes point"),
        ("sensors: {lip: 9}\naxes: {back: x, up: z}", "u00.pos: no channel 9_x"),
        ("sensors: {lip: 1}\naxes: {back: x, up: z}\nrate: 100", "0.004 s apart, but .* 100"),
        ("sensors: {lip: 1}\naxes: {back: x, up: z}\nreference: [2, 4, 5]", "on one line"),
        ("sensor: {lip: 1}", "corpus.yaml: sensor: no such key"),
        ("sensors: {lip: 1, lip: 2}", "the key lip is given twice"),
        ("sensors: {lip: 1, jaw: 1}", "sensor 1 is named twice"),
        ("unit: inch", "unit: .*'mm', 'cm' or 'm'"),
        ("reference: [1, 2]", "three or more"),
        ("sensors: {lip: 1}\naxes: {back: x, up: z}\nreference: [2]", "no six-degree rotation"),
        ("axes: {back: x, up: -x}", "different axes"),
        ("exclude: [010]", "`exclude` names 010"),
        ("files: {ema: 'pos/{id}.pos'}", "no file fits pos/"),
        ("speakers: [F01]", "no speaker F01"),
    ],
)
def test_a_description_that_is_missing_or_wrong_is_explained(workspace, text, message):
    replace_files(
        workspace,
        "*.csv",
        lambda p, _, __, mm: write_pos(p.with_suffix(".pos"), as_sensors(mm, 5), 250),
    )
    (workspace.corpus / "corpus.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        workspace.run(1)
