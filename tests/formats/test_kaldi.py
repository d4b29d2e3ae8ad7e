import kaldiio
import numpy as np
import pytest

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.kaldi import read_matrices, write_matrices

MATRIX = np.array([[1.5, 2], [3, np.nan]], np.float32)


def test_kaldiio_reads_what_we_write(tmp_path):
    write_matrices(tmp_path / "ema.scp", [("é", MATRIX), ("b", MATRIX.T)])
    np.testing.assert_array_equal(kaldiio.load_scp(str(tmp_path / "ema.scp"))["b"], MATRIX.T)
    assert [key for key, _ in kaldiio.load_ark(str(tmp_path / "ema.ark"))] == ["é", "b"]


@pytest.mark.parametrize("text", [False, True])
def test_we_read_what_kaldiio_writes(tmp_path, text):
    kaldiio.save_ark(str(tmp_path / "a.ark"), {"a": MATRIX}, str(tmp_path / "a.scp"), text=text)
    np.testing.assert_array_equal(read_matrices(tmp_path / "a.scp")["a"], MATRIX)


def test_a_pipe_is_not_run(tmp_path):
    (tmp_path / "a.scp").write_text(f"a touch {tmp_path}/ran |\n")
    with pytest.raises(UserError, match="must be `file.ark:offset`"):
        read_matrices(tmp_path / "a.scp")
    assert not (tmp_path / "ran").exists()


def test_a_pickle_is_not_loaded(tmp_path):
    scp = tmp_path / "a.scp"
    kaldiio.save_ark(str(tmp_path / "a.ark"), {"a": MATRIX}, str(scp), write_function="pickle")
    with pytest.raises(UserError, match="not a matrix of numbers"):
        read_matrices(scp)


def test_a_failed_write_leaves_the_old_archive(tmp_path):
    write_matrices(tmp_path / "ema.scp", [("a", MATRIX)])
    with pytest.raises(ValueError):
        write_matrices(tmp_path / "ema.scp", [("b", MATRIX), ("c", "no matrix")])
    assert list(read_matrices(tmp_path / "ema.scp")) == ["a"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ema.ark", "ema.scp"]
