import numpy as np
import pytest
import scipy.io

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.carstens import read_pos
from p2a_plugin.formats.matlab import read_mview
from p2a_plugin.formats.matrix import read_matrix_file
from p2a_plugin.formats.ndi import read_wave
from tests.lab_writers import write_mview, write_named_wave, write_pos, write_wave

SENSORS = np.random.default_rng(0).normal(0, 20, (5, 12, 3))


def test_a_real_ag500_file(shared_data):
    track = read_pos(shared_data / "ag500/0025.pos")
    assert track.values.shape == (20, 12 * 3) and track.times[1] == 0.005
    # Sensors move little in a tenth of a second, which a wrong stride would not show.
    assert np.ptp(track.values, axis=0).max() < 8 < np.ptp(track.values[0])


def test_a_real_hprc_file_closes_its_lips_on_b_m_and_p(shared_data):
    mview = read_mview(shared_data / "hprc/F01_B01_S01_R01_N.mat")
    upper, lower = mview.track.sensors(["ul", "ll"], "z")[..., 0].T
    gaps = {
        n.phone: (upper - lower)[round(100 * n.start) : round(100 * n.end)].min()
        for n in mview.phones
        if n.phone != "sp"
    }
    assert set(sorted(gaps, key=gaps.get)[:3]) == {"B", "M", "P"}
    assert (len(mview.audio[0]), mview.audio[1]) == (114881, 44100)


def test_ag501_and_wave_give_the_same_track_with_its_drop_out(tmp_path):
    expected = SENSORS.copy()
    expected[2, 3] = np.nan
    write_pos(tmp_path / "a.pos", np.nan_to_num(expected), 250)
    write_wave(tmp_path / "a.tsv", expected, 250)
    write_named_wave(tmp_path / "c.tsv", expected, 250)
    quoted = '"' + (tmp_path / "a.tsv").read_text().strip("\n").replace("\t", '"\t"') + '"'
    (tmp_path / "b.tsv").write_text("A title" + "\t" * 110 + "\n" + quoted.replace("\n", '"\r\n"'))
    for track in read_pos(tmp_path / "a.pos"), *map(read_wave, tmp_path.glob("*.tsv")):
        np.testing.assert_allclose(track.sensors(["4", "12"]), expected[:, [3, 11]], atol=1e-4)
        np.testing.assert_allclose(track.times, np.arange(5) / 250)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_waves_sensors_go_by_number_or_by_the_headers_name(tmp_path, count):
    write_named_wave(path := tmp_path / "a.tsv", SENSORS[:, :count], 200)
    names = [str(count), ["b5-p01-ch0", "b5-p01-ch1", "b5-p02-ch0"][count - 1]]
    for name in names:
        positions = read_wave(path).sensors([name])[:, 0]
        np.testing.assert_allclose(positions, SENSORS[:, count - 1], atol=1e-4)
    path.write_text(path.read_text().replace("Tx\tTy", "Ty\tTx"))
    with pytest.raises(UserError, match="a.tsv: each sensor needs the columns"):
        read_wave(path)


@pytest.mark.parametrize("kept", [0, -9])
@pytest.mark.parametrize(
    ("name", "write", "read"),
    [
        ("a.pos", lambda path: write_pos(path, SENSORS), read_pos),
        ("a.pos", lambda path: write_pos(path, SENSORS, 250), read_pos),
        ("a.tsv", lambda path: write_wave(path, SENSORS, 100), read_wave),
        ("a.tsv", lambda path: write_named_wave(path, SENSORS.round(), 100), read_wave),
        ("a.npy", lambda path: np.save(path, SENSORS), read_matrix_file),
        ("a.mat", lambda path: scipy.io.savemat(path, {"a": SENSORS}), read_matrix_file),
        ("a.mat", lambda path: write_mview(path, {"TT": SENSORS[:, 0]}, 100), read_mview),
    ],
)
def test_an_empty_or_truncated_file_is_named(tmp_path, name, write, read, kept):
    write(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match=name):
        read(path)


def test_a_pickled_array_is_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]]), allow_pickle=True)
    with pytest.raises(UserError, match="not a plain .npy array"):
        read_matrix_file(tmp_path / "a.npy")


def test_of_two_matrices_neither_is_guessed(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"raw": SENSORS[0], "smooth": SENSORS[1], "rate": 100})
    with pytest.raises(UserError, match=r"\['raw', 'smooth'\].*`variable`"):
        read_matrix_file(tmp_path / "a.mat")
    np.testing.assert_array_equal(read_matrix_file(tmp_path / "a.mat", "smooth"), SENSORS[1])
