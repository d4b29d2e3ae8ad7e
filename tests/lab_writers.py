"""Articulographs' and aligners' files, written from the formats' descriptions."""

import numpy as np
import scipy.io


def write_pos(path, sensors, rate=None):
    """AG500 from [samples, 12, 3], or AG501 with any number of sensors if a rate is given."""
    header = b""
    if rate:
        fields = f"NumberOfChannels={sensors.shape[1]}\nSamplingFrequencyHz={rate}\n"
        header = f"AG50xDATA_V003\n00000200\n{fields}".encode().ljust(200, b"\0")
    values = np.pad(sensors, ((0, 0), (0, 0), (0, 4)), constant_values=7)
    path.write_bytes(header + values.astype("<f4").tobytes())


def write_wave(path, sensors, rate):
    titles = ["SensorID", "Status", "X", "Y", "Z", "Q0", "Qx", "Qy", "Qz"]
    rows = [["Audio Time", "MeasID", "WavID", *titles * sensors.shape[1]]]
    for number, sample in enumerate(sensors):
        rows.append([f"{number / rate:.4f}", number, 0])
        for place, position in enumerate(sample):
            missing = np.isnan(position).any()
            rows[-1] += [place, "OK", *([""] * 7 if missing else [*position.round(4), 1, 0, 0, 0])]
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def write_named_wave(path, sensors, rate, quaternions=None, start=0):
    """Wave's layout with named sensors, two to a control unit. A lost sample holds rubbish."""
    titles = "Frame State Q0 Qx Qy Qz Tx Ty Tz".split()
    rows = [["Wav Time"], *([f"{start + number / rate:.6f}"] for number in range(len(sensors)))]
    for place in range(sensors.shape[1]):
        cells = [" "] * (place == 2) + [f"B5-P0{place // 2 + 1}-CH{place % 2}"]
        rows[0] += cells + titles
        turns = (quaternions or {}).get(place, [[0.6, 0, 0.8, 0]] * len(sensors))
        for row, position, turn in zip(rows[1:], sensors[:, place], turns, strict=True):
            state = "Processing Error" if np.isnan(position).any() else "OK"
            row += [*cells, 4, state, *turn, *np.nan_to_num(position, nan=631.9).round(5)]
    path.write_text("".join("\t".join(map(str, row)) + "\r\n" for row in rows))


def write_mview(path, sensors, rate, audio=None, intervals=()):
    """`sensors` maps names to [samples, 3]: front, side, up. The audio is at 8 kHz."""
    phones = [(phone or "sp", [start, end]) for start, end, phone in intervals]
    phones = np.array(phones, [("LABEL", "O"), ("OFFS", "O")]) if phones else []
    signals = [(rate, name, np.pad(xyz, ((0, 0), (0, 3))), []) for name, xyz in sensors.items()]
    signals += [] if audio is None else [(8000, "AUDIO", audio[:, None], phones)]
    fields = [(name, "O") for name in ("SRATE", "NAME", "SIGNAL", "PHONES")]
    scipy.io.savemat(path, {"utterance": np.array(signals, fields)})


LABEL_LINES = {
    "seconds": lambda name, start, end, phone: f"{start} {end} {phone or 'sil'}",
    "htk": lambda name, start, end, phone: (
        f"{start * 1e7:.0f} {end * 1e7:.0f} {phone or 'sil'} -3.2"
    ),
    "esps": lambda name, start, end, phone: f"  {end} 26 {phone or '#'}",
    "ctm": lambda name, start, end, phone: f"{name} 1 {start} {end - start:.3f} {phone or 'SIL'}_I",
}


def label_text(form, name, intervals):
    lines = [LABEL_LINES[form](name, *each) for each in intervals]
    return "\n".join(["separator ;", "#"] * (form == "esps") + lines) + "\n"
