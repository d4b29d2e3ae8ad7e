import numpy as np
import pytest

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.est import read_est
from tests.writers import write_est

TIMES, VALUES = np.arange(4) / 8, np.arange(8.0).reshape(4, 2)


@pytest.mark.parametrize("order", "<>")
def test_binary_with_a_break_and_a_stray_byte(tmp_path, order):
    path = tmp_path / "a.ema"
    write_est(path, TIMES, VALUES, ["a_x ", "a_y"], present=[1, 0, 1, 1], order=order)
    path.write_bytes(path.read_bytes() + b"\n")
    track = read_est(path)
    assert track.channels == ("a_x", "a_y")
    np.testing.assert_array_equal(track.times, TIMES)
    np.testing.assert_array_equal(track.values, [[0, 1], [np.nan, np.nan], [4, 5], [6, 7]])


@pytest.mark.parametrize(("key", "flag"), [("", ""), ("BreaksPresent false\r\n", "1")])
def test_text_has_a_flag_column_when_the_key_exists(tmp_path, key, flag):
    header = f"EST_File Track\r\nNumChannels 1\r\n{key}DataType ascii\r\nNumFrames 2\r\n"
    body = f"EST_Header_End\r\n0.0 {flag} 7.5 aux\r\n0.5\t{flag} -2 aux\r\n"
    (tmp_path / "a.ema").write_bytes((header + body).encode())
    assert read_est(tmp_path / "a.ema").values.tolist() == [[7.5], [-2]]


def test_a_truncated_file_is_named(tmp_path):
    path = tmp_path / "a.ema"
    write_est(path, TIMES, VALUES, ["a_x", "a_y"])
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(UserError, match=r"a\.ema: the header promises 4 frames .* holds 3"):
        read_est(path)


@pytest.mark.parametrize("name", ["fsew0_001.ema", "ch_track/binary.ema", "ch_track/text.ema"])
def test_a_real_mocha_track(shared_data, name):
    track = read_est(shared_data / "mocha" / name).select(["tt_x", "tt_y", "ul_x", "ul_y"])
    assert len(track.times) == 966
    assert track.times[-1] == pytest.approx(1.93)
    np.testing.assert_allclose(track.values.mean(0) / 100, [11.5, -11.9, -9.6, 4.1], atol=0.05)
