import shutil

import kaldiio
import numpy as np
import pytest

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.kaldi import read_matrices, read_matrix, read_table, repoint, write_matrices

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
    assert sorted(path.name for path in tmp_path.iterdir()) == [".p2a", "ema.ark", "ema.scp"]


def folder_of(path, value, keys="ab"):
    write_matrices(path / "ema.scp", [(key, np.full((2, 2), value)) for key in keys])
    return path / "ema.scp"


def values(scp):
    return [matrix[0, 0] for matrix in read_matrices(scp).values()]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_folder_reads_its_own_archive(tmp_path, move):
    folder_of(tmp_path / "train", 1)
    move(tmp_path / "train", tmp_path / "old")
    old, new = tmp_path / "old/ema.scp", folder_of(tmp_path / "train", 2)
    assert (values(old), values(new)) == ([1, 1], [2, 2])
    assert read_matrix(old, "b", read_table(old)["b"])[0, 0] == 1
    repoint(old)
    assert kaldiio.load_scp(str(old))["b"][0, 0] == 1


@pytest.mark.parametrize("kept", [0, 25])
def test_a_copy_that_broke_off_does_not_read_the_original(tmp_path, kept):
    folder_of(tmp_path / "a", 1)
    ark = shutil.copytree(tmp_path / "a", tmp_path / "b") / "ema.ark"
    ark.write_bytes(ark.read_bytes()[:kept])
    with pytest.raises(UserError, match="cannot read a from .*b/ema.ark"):
        values(ark.with_suffix(".scp"))


def test_hand_made_tables_may_point_into_other_folders(tmp_path, monkeypatch):
    ours, theirs = folder_of(tmp_path / "ours", 1), folder_of(tmp_path / "theirs", 2)
    assert values(shutil.copy(theirs, tmp_path / "ours/reference.scp")) == [2, 2]
    ours.write_text(f"a {read_table(ours)['a']}\nb {read_table(theirs)['b']}\n")
    assert values(ours) == [1, 2]
    for keys in "a", "xy":
        ours.unlink()  # an edited table is never replaced
        folder_of(ours.parent, 1, keys).write_text(theirs.read_text())
        assert values(ours) == [2, 2]
    monkeypatch.chdir(tmp_path)
    ours.write_text("a theirs/ema.ark:2\n")
    assert values(ours) == [2]
