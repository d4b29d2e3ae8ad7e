import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.table import read_csv

CLEAN = "time,lip_x,lip_y\n0.0,1.5,-2.25\n0.01,,3.0\n"
AS_SAVED = {
    "clean": CLEAN.encode(),
    "excel": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "title and blanks": f"Session 3, time 2\n\n{CLEAN},,\n\n".encode(),
    "numpy": ("# " + CLEAN.replace(",,", ",nan,")).encode(),
    "R": b'"","time","lip_x","lip_y"\n"1",0,1.5,-2.25\n"2",0.01,NA,3\n',
    "typed": b"Lip_X (mm), Time (s), Lip Y\n1.5, 0, -2.25\n, 1e-2, 3",
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    track = read_csv(tmp_path / "a.csv")
    assert track.channels == ("lip_x", "lip_y")
    assert track.times.tolist() == [0, 0.01]
    np.testing.assert_array_equal(track.values, [[1.5, -2.25], [np.nan, 3]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header"),
        (b"time (ms),lip_x\n0,1\n", "no header"),
        (b"time,lip_x\n", "no rows"),
        (CLEAN.encode() + b"0.02,1", "line 4: 2 cells"),
        (CLEAN.encode() + b"0,02,1,5,2,5", "line 4: 6 cells"),
        (CLEAN.encode() + b"#REF!,1,2", "line 4: '#REF!' in column time"),
        (CLEAN.encode() + b"0.02,1,x", "line 4: 'x' in column lip_y"),
        ("time,lèvre_x\n0,1\n".encode("latin-1"), "Save it as UTF-8"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(UserError, match=rf"a\.csv.*{cause}"):
        read_csv(tmp_path / "a.csv")


@given(arrays(np.float64, (5, 3)))
def test_any_table_that_numpy_writes_comes_back(tmp_path_factory, table):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    np.savetxt(path, table, delimiter=",", header="time,a_x,a_y")
    track = read_csv(path)
    np.testing.assert_array_equal(np.column_stack([track.times, track.values]), table)
