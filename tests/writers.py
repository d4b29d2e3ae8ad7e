"""Corpora as their makers write them, made without the package's own writers."""

import numpy as np
import soundfile
from praatio import textgrid
from scipy.ndimage import gaussian_filter1d

CHANNELS = ["tongue_tip_x", "tongue_tip_y", "lip_x", "lip_y"]
TARGETS = {
    "": [110, -10, -8, -22],
    "a": [116, -18, -7, -28],
    "i": [104, -4, -5, -21],
    "pʰ": [110, -11, -11, -17],
    "s": [102, -7, -8, -23],
    "<s>$": [113, -13, -12, -25],
}
MNGU0_COILS = [
    "T3",
    "T2",
    "T1",
    "ref",
    "jaw",
    "nose",
    "head_left",
    "head_right",
    "upperlip",
    "lowerlip",
]
MNGU0_CHANNELS = [
    *(
        f"{c}_{v}"
        for c in MNGU0_COILS
        for v in ["px", "py", "pz", "ox", "oy", "oz", "rms", "newflag"]
    ),
    *(f"head_rig_{v}" for v in ["tx", "ty", "tz", "rz", "ry", "rx"]),
    "taxdist",
]


def utterance(seed, rate):
    """Intervals with silence at both ends, times, and positions that follow the phones."""
    rng = np.random.default_rng(seed)
    phones = ["", *rng.choice(list(TARGETS)[1:], 8).tolist(), ""]
    edges = np.r_[0, rng.uniform(0.06, 0.14, len(phones)).cumsum()].round(3)
    times = np.arange(int(edges[-1] * rate)) / rate
    steps = np.array([TARGETS[phones[n - 1]] for n in np.searchsorted(edges, times, "right")])
    positions = gaussian_filter1d(steps.astype(float), 0.015 * rate, axis=0, mode="nearest")
    intervals = list(zip(edges[:-1].tolist(), edges[1:].tolist(), phones, strict=True))
    return intervals, times, positions + rng.normal(0, 0.05, positions.shape)


def write_csv(path, times, positions, channels=CHANNELS):
    header = ",".join(["time", *channels])
    np.savetxt(path, np.column_stack([times, positions]), "%.4f", ",", header=header, comments="")


def write_textgrid(path, intervals, form="long_textgrid", tier="phones"):
    grid, end = textgrid.Textgrid(), intervals[-1][1]
    grid.addTier(textgrid.IntervalTier("words", [(0, end, "word")], 0, end))
    grid.addTier(textgrid.PointTier("tones", [(end / 2, "H*")], 0, end))
    grid.addTier(textgrid.IntervalTier(tier, intervals, 0, end))
    grid.save(str(path), form, includeBlankSpaces=False)


def write_est(path, times, values, channels, present=1, order="<"):
    header = [
        "EST_File Track",
        "DataType binary",
        f"ByteOrder {'01' if order == '<' else '10'}",
        f"NumFrames {len(times)}",
        f"NumChannels {len(channels)}",
        "EqualSpace 1",
        "BreaksPresent true",
        "CommentChar ;",
        "",
        *(f"Channel_{number} {name}" for number, name in enumerate(channels)),
        "EST_Header_End\n",
    ]
    rows = np.column_stack([times, np.broadcast_to(present, len(times)), values])
    path.write_bytes("\n".join(header).encode() + rows.astype(f"{order}f4").tobytes())


def write_lists(folder, names, files):
    for file, members in zip(files, (names[:-4], names[-4:-2], names[-2:]), strict=True):
        (folder / file).write_text("\n".join(members) + "\n")


def write_folder_corpus(folder, count=16, rate=250):
    folder.mkdir(parents=True)
    names = [f"u{number:02d}" for number in range(count)]
    for seed, name in enumerate(names):
        intervals, times, positions = utterance(seed, rate)
        write_csv(folder / f"{name}.csv", times, positions)
        write_textgrid(folder / f"{name}.TextGrid", intervals)
        soundfile.write(folder / f"{name}.wav", np.zeros(int(intervals[-1][1] * 8000)), 8000)
    write_lists(folder, names, ["train.txt", "valid.txt", "test.txt"])


def write_mngu0(root, count=8):
    """The four packages. Returns each id's 87 channels in cm, with a drop-out of T1."""
    packages = "ema_basic_1.1.0", "lab_1.1.1", "wav_16kHz_1.1.0", "ema_filesets"
    ema, lab, wav, lists = folders = [root / f"mngu0_s1_{name}" for name in packages]
    for folder in folders:
        folder.mkdir(parents=True)
    names, tracks = [f"mngu0_s1_{number:04d}" for number in range(1, count + 1)], {}
    for seed, name in enumerate([*names, "mngu0_s1_0003a"]):
        intervals, times, positions = utterance(seed, 200)
        tracks[name] = np.tile(positions / 10, 22)[:, :87] - np.arange(87) / 20
        tracks[name][60:64, 16:24] = np.nan
        write_est(ema / f"{name}.ema", times, tracks[name], MNGU0_CHANNELS)
        spelling = {"": "#", "pʰ": "S", "<s>$": "@U"}
        lines = [f"\t{end:.6f} 26 \t{spelling.get(p, p)}\n" for _, end, p in intervals]
        (lab / f"{name}.lab").write_text("separator ;\nnfields 1\n#\n" + "".join(lines))
        soundfile.write(wav / f"{name}.wav", np.zeros(80 * len(times)), 16000)
    write_lists(lists, names, ["trainfiles.txt", "validationfiles.txt", "testfiles.txt"])
    return tracks
