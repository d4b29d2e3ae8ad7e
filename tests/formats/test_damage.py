"""Whatever happens to a file, its reader returns or raises the error that users are shown."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p2a_plugin.errors import UserError
from p2a_plugin.features.phones import to_frames
from p2a_plugin.features.resample import resample
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.labels import read_esps
from p2a_plugin.formats.table import read_csv
from p2a_plugin.formats.textgrid import read_textgrid
from tests.writers import CHANNELS, write_csv, write_est, write_textgrid

TRACK = np.arange(6) / 250, np.ones((6, 4))
KINDS = {
    "csv": (lambda path: write_csv(path, *TRACK), lambda path: resample(read_csv(path))),
    "ema": (lambda path: write_est(path, *TRACK, CHANNELS), lambda path: resample(read_est(path))),
    "TextGrid": (
        lambda path: write_textgrid(path, [(0, 0.1, "a"), (0.1, 0.2, "b")], "short_textgrid"),
        lambda path: to_frames(read_textgrid(path), 50).durations,
    ),
    "lab": (
        lambda path: path.write_text("#\n0.1 26 a\n0.2 26 b\n"),
        lambda path: to_frames(read_esps(path), 50).durations,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=200)
@given(
    place=st.integers(0, 500),
    lost=st.sampled_from([0, 1, 4, 1000]),
    junk=st.binary(max_size=4) | st.sampled_from([b"9" * 12, b"e999", b"-", b'"', b"\n", b"nan"]),
)
def test_damage(tmp_path_factory, kind, place, lost, junk):
    write, read = KINDS[kind]
    path = tmp_path_factory.getbasetemp() / f"damaged.{kind}"
    write(path)
    content = path.read_bytes()
    place %= len(content)
    path.write_bytes(content[:place] + junk + content[place + lost :])
    try:
        assert len(read(path)) > 0
    except UserError as error:
        assert path.name in str(error)
