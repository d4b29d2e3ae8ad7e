"""Whatever happens to a file, its reader returns or raises the error that users are shown.

test_damage.py runs this in a process with limits. By hand: python -m tests.formats.fuzz DIR ROUNDS
"""

import os
import random
import resource
import sys
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora.description import Description
from p2a_plugin.corpora.resample import resample
from p2a_plugin.formats.carstens import read_pos
from p2a_plugin.formats.ctm import read_ctm
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.kaldi import read_matrices, write_matrices
from p2a_plugin.formats.labels import checked_segments, read_lab
from p2a_plugin.formats.matrix import read_matrix_file
from p2a_plugin.formats.ndi import read_wave
from p2a_plugin.formats.table import read_csv
from p2a_plugin.formats.textgrid import read_textgrid
from p2a_plugin.phonetics.timed_phones import to_frames
from tests.lab_writers import label_text, write_named_wave, write_pos, write_wave
from tests.writers import CHANNELS, write_csv, write_est, write_textgrid

TRACK, SENSORS = (np.arange(6) / 250, np.ones((6, 4))), np.ones((3, 2, 3))
INTERVALS = [(0, 0.1, "a"), (0.1, 0.3, "b")]
JUNK = [
    b"9" * 12,
    b"e999",
    b"-",
    b'"',
    b"\n",
    b"\t",
    b"nan",
    b"\xff\xff\xff\x7f",
    b"\0",
    b"[",
    b"*",
]
YAML = "sensors: {a: 1, b: 2}\naxes: {back: -x, up: z}\nunit: cm\nfiles:\n  ema: 'p/{id}.pos'\n"


def track(read):
    return lambda path: resample(read(path))


def labels(read):
    return lambda path: to_frames(read(path), 50)


def text(form):
    return lambda path: path.write_text(label_text(form, "u", INTERVALS))


KINDS = {
    "a.csv": (lambda path: write_csv(path, *TRACK), track(read_csv)),
    "a.ema": (lambda path: write_est(path, *TRACK, CHANNELS), track(read_est)),
    "ag500.pos": (lambda path: write_pos(path, np.ones((2, 12, 3))), track(read_pos)),
    "ag501.pos": (lambda path: write_pos(path, SENSORS, 250), track(read_pos)),
    "named.tsv": (lambda path: write_named_wave(path, SENSORS, 100), track(read_wave)),
    "a.tsv": (lambda path: write_wave(path, SENSORS, 100), track(read_wave)),
    "a.npy": (lambda path: np.save(path, TRACK[1]), read_matrix_file),
    "a.TextGrid": (
        lambda path: write_textgrid(path, INTERVALS, "short_textgrid"),
        labels(read_textgrid),
    ),
    **{f"{form}.lab": (text(form), labels(read_lab)) for form in ("esps", "htk", "seconds")},
    "a.ctm": (
        text("ctm"),
        labels(lambda path: checked_segments([*read_ctm(path).values()][0], path)),
    ),
    "a.ark": (
        lambda path: write_matrices(path.with_suffix(".scp"), [("u", TRACK[1])]),
        lambda path: read_matrices(path.with_suffix(".scp")),
    ),
    "corpus.yaml": (lambda path: path.write_text(YAML), lambda path: Description.read(path.parent)),
}


def main(folder, rounds):
    chance = random.Random(0)
    for name, (write, read) in KINDS.items():
        write(path := folder / name)
        clean, refused = path.read_bytes(), 0
        for _ in range(rounds):
            content = clean
            for _ in range(chance.choice([1, 1, 3])):
                place = chance.randrange(min(len(content), chance.choice([20, 9999])) + 1)
                junk = chance.choice([chance.randbytes(chance.randrange(5)), *JUNK])
                lost = chance.choice([0, 1, len(junk), len(junk), 9999])
                content = content[:place] + junk + content[place + lost :]
            path.write_bytes(content)
            # Files saved within one tick of the clock would look unchanged to a cache.
            os.utime(path, ns=(0, chance.getrandbits(40)))
            try:
                read(path)
            except UserError as error:
                assert name in str(error), error
                refused += 1
            except Exception:
                print(f"{name} with {content!r}", file=sys.stderr)
                raise
        assert refused, f"no damage to {name} was noticed"


if __name__ == "__main__":
    if sys.platform == "linux":
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30,) * 2)
    main(Path(sys.argv[1]), int(sys.argv[2]))
