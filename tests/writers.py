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
MNGU0_REST_CM = {
    "T3": [5.4, -0.2],
    "T2": [3.9, 0.1],
    "T1": [2, -0.7],
    "jaw": [0.5, -2.7],
    "upperlip": [-1, 0.3],
    "lowerlip": [-0.8, -2.4],
}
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


def sound(intervals, rate):
    """Each phone as two tones of its own, over a little noise."""
    times = np.arange(int(intervals[-1][1] * rate)) / rate
    samples = np.random.default_rng(0).normal(0, 0.003, len(times))
    for start, end, phone in intervals[1:-1]:
        during, number = (start <= times) & (times < end), list(TARGETS).index(phone)
        for hertz in 200 * number, 3400 - 400 * number:
            samples += 0.2 * during * np.sin(2 * np.pi * hertz * times)
    return samples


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
        soundfile.write(folder / f"{name}.wav", sound(intervals, 8000), 8000)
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
        for coil, rest in MNGU0_REST_CM.items():
            column = MNGU0_CHANNELS.index(f"{coil}_py")
            tracks[name][:, column : column + 2] = rest + (positions[:, 1:3] - [-11, -9]) / 10
        tracks[name][60:64, 16:24] = np.nan
        write_est(ema / f"{name}.ema", times, tracks[name], MNGU0_CHANNELS)
        spelling = {"": "#", "pʰ": "S", "<s>$": "@U"}
        lines = [f"\t{end:.6f} 26 \t{spelling.get(p, p)}\n" for _, end, p in intervals]
        (lab / f"{name}.lab").write_text("separator ;\nnfields 1\n#\n" + "".join(lines))
        soundfile.write(wav / f"{name}.wav", sound(intervals, 16000), 16000)
    write_lists(lists, names, ["trainfiles.txt", "validationfiles.txt", "testfiles.txt"])
    return tracks


def write_mngu0_normalised(root, window=10, count=21):
    """The two packages, with a one-frame and a two-frame utterance. Returns each id's mm."""
    ema, lsf = (root / f"mngu0_s1_{name}_norm_1.0.1" for name in ("ema", "lsf"))
    (ema / "norm_parms").mkdir(parents=True)
    lsf.mkdir()
    rng = np.random.default_rng(0)
    mean, std = rng.uniform(-1, 5, 36), rng.uniform(0.1, 0.4, 36)
    mean[:12] = 5.4, -0.2, 3.9, 0.1, 2, -0.7, 0.5, -2.7, -1, 0.3, -0.8, -2.4
    np.savetxt(ema / "norm_parms/ema_means.txt", mean)
    np.savetxt(ema / "norm_parms/ema_stds.txt", std)
    coils = "T3", "T2", "T1", "JAW", "UL", "LL"
    names = [
        f"{coil}_{axis}{order}" for order in ("", "_d", "_dd") for coil in coils for axis in "xy"
    ]
    mixing, tracks = rng.normal(0, 0.3, (12, 41)), {}
    for number in range(1, count + 1):
        frames, name = {3: 1, 4: 2}.get(number, 150), f"mngu0_s1_{number:04d}"
        values = gaussian_filter1d(rng.normal(size=(frames + 18, 36)), 4, axis=0)
        features = values[:, :12] @ mixing + rng.normal(0, 0.01, (frames + 18, 41))
        starts = range(0, 19, 2) if window == 10 else [9]
        rows = np.hstack([features[start : start + frames] for start in starts])
        times = np.arange(1, frames + 1) / 200
        write_est(ema / f"{name}.ema", times, values[9:-9], names)
        write_est(lsf / f"{name}.lsf", times, rows, [f"track{n}" for n in range(rows.shape[1])])
        tracks[name] = 10 * (4 * std * values[9:-9] + mean)[:, :12]
    return tracks
