"""Axes, units and dead coils, planted in the demo corpus's positions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from p2a_plugin.bin import cli, p2a_stage
from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora.any_folder import read_any_folder
from p2a_plugin.corpora.dead_coils import checked_positions
from p2a_plugin.corpora.geometry import Mouth
from p2a_plugin.formats.data_folder import DataFolder
from tests.lab_writers import write_mview
from tests.workspace import ROOT
from tests.writers import write_csv

COILS = "tongue_dorsum", "tongue_body", "tongue_tip", "jaw", "upper_lip", "lower_lip"
CHANNELS = [f"{coil}_{axis}" for coil in COILS for axis in "xy"]
SOLID = [f"{coil}_{axis}" for coil in COILS for axis in "xyz"]
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def demo():
    ids = [f"demo_{number:03d}" for number in range(1, 9)]
    data = read_any_folder(ROOT / "egs2/demo/p2a1/corpus", ids)
    return replace(data.select(CHANNELS), path=Path("hand-made"))


def changed(data, change):
    utterances = (replace(old, ema=change(old.ema.copy())) for old in data.utterances)
    return replace(data, utterances=tuple(utterances))


def solid(ema, order, forward=False):
    """[frames, coils, 3], with back, up and sideways noise in the columns that `order` gives."""
    back, up = ema.reshape(len(ema), -1, 2).transpose(2, 0, 1)
    axes = {"b": -back if forward else back, "u": up, "s": RNG.normal(2, 0.5, up.shape)}
    return np.stack([axes[letter] for letter in order], 2)


def prepare(folder, description=""):
    (folder / "corpus.yaml").write_text(description)
    cli.log_to_terminal()
    p2a_stage.main(["prepare", f"--corpus_dir={folder}", f"--datadir={folder}/data", "--nj=1"])
    sets = [DataFolder.read(folder / "data" / name) for name in ("train", "valid", "test")]
    return sets[0].channels, {
        utterance.name: utterance.ema for data in sets for utterance in data.utterances
    }


def save(folder, name, ema, channels=CHANNELS, rate=200):
    write_csv(folder / f"{name}.csv", np.arange(len(ema)) / rate, ema, channels)


def test_each_speakers_axes_are_judged_from_their_own_mview_files(demo, tmp_path, capsys):
    for speaker, order, origin in ("usc", "bus", 0), ("haskins", "bsu", 70):
        (tmp_path / speaker).mkdir()
        for utterance in demo.utterances:
            sensors = solid(utterance.ema + origin, order, forward=True).swapaxes(0, 1)
            named = dict(zip(["TD", "TB", "TT", "JAW", "UL", "LL"], sensors, strict=True))
            write_mview(
                tmp_path / speaker / f"{utterance.name}.mat", named | {"ML": sensors[0]}, 200
            )
    channels, prepared = prepare(tmp_path, "files: {ema: '{speaker}/{id}.mat'}")
    assert list(channels) == CHANNELS
    for utterance in demo.utterances:
        np.testing.assert_allclose(prepared[f"usc_{utterance.name}"], utterance.ema, atol=1e-3)
        np.testing.assert_allclose(
            prepared[f"haskins_{utterance.name}"] - 70, utterance.ema, atol=1e-3
        )
    printed = capsys.readouterr().err
    assert "usc: -x points back, and y up" in printed and "Sensors left out: ml." in printed


@pytest.mark.parametrize("order", ["bsu", "bus", "sbu"])
@pytest.mark.parametrize("coils", [6, 3], ids=["with lips", "tongue alone"])
def test_a_csv_with_three_axes_never_has_sideways_noise_as_height(demo, tmp_path, order, coils):
    for utterance in demo.utterances:
        ema = solid(utterance.ema[:, : 2 * coils], order).reshape(len(utterance.ema), -1)
        save(tmp_path, utterance.name, ema, SOLID[: 3 * coils])
    first = demo.utterances[0]
    np.testing.assert_allclose(
        prepare(tmp_path)[1][first.name], first.ema[:, : 2 * coils], atol=1e-3
    )
    back, side = ("xyz"[order.index(letter)] for letter in "bs")
    with pytest.raises(UserError, match="y may be sideways"):
        prepare(tmp_path, f"axes: {{back: {back}, up: {side}}}")


@pytest.mark.parametrize("mm_per_unit", [0.001, 0.01, 1, 10, 1000])
def test_an_unknown_unit_is_found(demo, mm_per_unit):
    mouth = Mouth.of(CHANNELS, [utterance.ema / mm_per_unit for utterance in demo.utterances])
    assert mouth.mm_per_unit == pytest.approx(mm_per_unit)


@pytest.mark.parametrize(
    ("message", "change"),
    [
        ("look like cm", lambda mm: mm / 10),
        ("behind", lambda mm: mm * ([-1, 1] * 6)),
        ("above", lambda mm: mm * ([1, -1] * 6)),
        ("standardised", lambda mm: (mm - mm.mean(0)) / mm.std(0)),
        ("standardised", lambda mm: 5 * (mm - mm.mean(0)) / mm.std(0)),
        ("standardised|unit", lambda mm: (mm - mm.min(0)) / np.ptp(mm, axis=0)),
    ],
)
def test_an_impossible_mouth_is_refused(demo, message, change):
    with pytest.raises(UserError, match=f"hand-made: demo_001 and the others: .*({message})"):
        checked_positions(changed(demo, change))


def test_one_mirrored_file_or_speaker_is_named(demo):
    mirrored = changed(demo, lambda mm: mm * ([-1, 1] * 6)).utterances
    with pytest.raises(UserError, match="^hand-made: demo_008: .* behind"):
        checked_positions(replace(demo, utterances=demo.utterances[:7] + mirrored[7:]))
    other = tuple(replace(utterance, speaker="eve") for utterance in mirrored[6:])
    with pytest.raises(UserError, match="demo_007 and the others of eve"):
        checked_positions(replace(demo, utterances=demo.utterances[:6] + other))


@pytest.mark.parametrize(
    "change",
    [lambda mm: mm, lambda mm: mm - mm.mean(0), lambda mm: mm.round(1), lambda mm: mm + 300],
)
def test_a_sound_mouth_passes_unchanged_wherever_its_origin_is(demo, change, caplog):
    assert checked_positions(data := changed(demo, change)) is data


DEATHS = {
    "at the origin": (slice(100, 104), lambda xy: 0 * xy),
    "stuck": (slice(100, 260), lambda xy: xy[:1]),
    "only noise": (slice(None), lambda xy: xy.mean(0) + RNG.normal(0, 0.1, xy.shape)),
}


@pytest.mark.parametrize("death", DEATHS)
@pytest.mark.parametrize("rate", [200, 250])
def test_a_dead_coil_is_a_drop_out_and_does_not_ring(demo, tmp_path, capsys, death, rate):
    for utterance in demo.utterances:
        save(tmp_path, utterance.name, utterance.ema, rate=rate)
    clean, (samples, kill) = prepare(tmp_path)[1]["demo_003"], DEATHS[death]
    ema = demo.utterances[2].ema.copy()
    ema[samples, 4:6] = kill(ema[samples, 4:6])
    save(tmp_path, "demo_003", ema, rate=rate)
    prepared = prepare(tmp_path)[1]["demo_003"]
    assert "tongue_tip is dead, stuck or at (0, 0) in demo_003" in capsys.readouterr().err
    first, end, _ = samples.indices(len(ema))
    expected = np.arange(len(clean)) * rate / 200
    expected = (expected > first - 1) & (expected < end)
    np.testing.assert_array_equal(np.isnan(prepared), np.outer(expected, np.arange(12) // 2 == 2))
    assert np.nanmax(np.abs(prepared - clean)) < 0.2
    scored = read_any_folder(tmp_path, None).utterances[2].ema
    np.testing.assert_array_equal(scored, prepared)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_coil_that_never_moves_is_not_scored(demo, tmp_path, noise):
    def kill(mm):
        mm[:, 2:4] = [35, 8] + RNG.normal(0, noise, (len(mm), 2))
        return mm

    replace(changed(demo, kill), path=tmp_path).write()
    assert list(read_any_folder(tmp_path, None).channels) == CHANNELS[:2] + CHANNELS[4:]
    assert list(read_any_folder(tmp_path, None, with_labels=False).channels) == CHANNELS


def test_one_sensor_under_two_names_is_refused(workspace):
    for path in workspace.corpus.glob("*.csv"):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        header = "time,tongue_tip_x,tongue_tip_y,lip_x,lip_y,other_x,other_y"
        np.savetxt(path, table[:, [0, 1, 2, 3, 4, 1, 2]], "%.4f", ",", header=header, comments="")
    with pytest.raises(UserError, match="tongue_tip_x and other_x are the same"):
        workspace.run(1)
