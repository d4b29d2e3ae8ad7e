"""Write look-alikes of SPIRE-EMA and USC-TIMIT, to time and test `--corpus open_english`.

    python benchmarks/open_english_lookalike.py DIR --hours 5
    SPIRE_EMA=DIR/spire_ema USC_TIMIT=DIR/usc_timit ./run.sh --corpus open_english

A sentence is a few stretches of the simulated demo corpus, end to end. Each speaker has their own
tempo, pitch, size and origin. The corpora number their sentences differently, as the real ones do.
Scores on these files say nothing about real speech.
"""

import argparse
import io
import pickle
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import scipy.io
import soundfile
import soxr
from scipy.ndimage import gaussian_filter1d

from p2a_plugin.formats.simulated import MARK
from p2a_plugin.formats.textgrid import read_textgrid
from p2a_plugin.phonetics.timed_phones import is_silence

DEMO = Path(__file__).resolve().parents[1] / "egs2/demo/p2a1/corpus"
RATE, AUDIO_RATE, USC_AUDIO_RATE = 100, 16_000, 22_050
HOP = AUDIO_RATE // RATE
# The demo's coils are dorsum, body, tip, jaw, upper lip and lower lip.
SPIRE_COLUMNS = [16, 17, 14, 15, 12, 13, 8, 9, 0, 1, 2, 3]
USC_SENSORS = "TD", "TB", "TT", "JAW", "UL", "LL"
USC_SPEAKERS = "F1", "F5", "M1", "M3"
# A sentence with its silences lasts about this long, so that 460 of them give the real 25 hours.
SENTENCE_SECONDS, PAUSE_FRAMES = 4.7, 40
STRETCHES, STRETCH_PHONES = 7, 6


@dataclass(frozen=True)
class Speech:
    mm: np.ndarray  # [frames, 12] at RATE, with x back and y up
    audio: np.ndarray  # [frames * HOP]
    phones: list[str]
    durations: list[int]  # frames


@cache
def demo_stretch(file: int, place: int) -> Speech:
    """Return the phones that begin a number of thirds (`place`) into one of the demo's files."""
    stem = DEMO / f"demo_{file + 1:03d}"
    spoken = [s for s in read_textgrid(stem.with_suffix(".TextGrid")) if not is_silence(s.phone)]
    spoken = spoken[place * (len(spoken) - STRETCH_PHONES) // 3 :][:STRETCH_PHONES]
    edges = np.round(RATE * np.array([*(s.start for s in spoken), spoken[-1].end])).astype(int)
    mm = np.loadtxt(stem.with_suffix(".csv"), delimiter=",", skiprows=1)[edges[0] : edges[-1], 1:]
    audio = soundfile.read(stem.with_suffix(".flac"), dtype="float32")[0]
    phones = [segment.phone.lower().replace("ax", "ah") for segment in spoken]
    return Speech(mm, audio[edges[0] * HOP : edges[-1] * HOP], phones, np.diff(edges).tolist())


def reading(speaker: int, sentence: int) -> Speech:
    """Return one speaker's reading of one sentence, without silence around it."""
    chosen = np.random.default_rng([0, sentence]).choice(160 * 4, STRETCHES, replace=False)
    parts = [demo_stretch(*divmod(int(number), 4)) for number in chosen]
    own, take = np.random.default_rng([1, speaker]), np.random.default_rng([2, speaker, sentence])
    slowness = own.uniform(0.88, 1.15) * take.uniform(0.98, 1.02)
    ends = np.round(slowness * np.cumsum([n for part in parts for n in part.durations])).astype(int)

    def stretched(values: np.ndarray, count: int) -> np.ndarray:
        return np.interp(np.arange(count) / slowness, np.arange(len(values)), values)

    joined = gaussian_filter1d(np.concatenate([part.mm for part in parts]), 1.5, axis=0)
    mm = np.column_stack([stretched(channel, ends[-1]) for channel in joined.T])
    mm = mm * own.uniform(0.85, 1.15) + np.tile(own.uniform(-40, 40, 2), 6) + own.normal(0, 1, 12)
    audio = stretched(np.concatenate([part.audio for part in parts]), ends[-1] * HOP)
    phones = [phone for part in parts for phone in part.phones]
    # An aligner gives each reading a variant of its own.
    phones[take.integers(len(phones))] = str(take.choice(["ah", "ih", "t", "d"]))
    durations = np.diff(ends, prepend=0).tolist()
    return Speech(mm + take.normal(0, 0.05, mm.shape), audio, phones, durations)


def wav_bytes(samples: np.ndarray, rate: int) -> bytes:
    soundfile.write(stream := io.BytesIO(), samples.clip(-1, 1), rate, format="WAV")
    return stream.getvalue()


def pt_bytes(values: object) -> bytes:
    """Return what `torch.save` writes for values that hold no tensor."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(values, 2))
    return stream.getvalue()


def spire_values(speech: Speech) -> dict[str, object]:
    """Return a pickle's contents, with x toward the front. The real direction is unknown."""
    table = np.zeros((len(speech.mm), 18), np.float32)
    table[:, SPIRE_COLUMNS] = speech.mm * np.tile([-1, 1], 6)
    return {
        "ema_trimmed": table,
        "begin_end": [PAUSE_FRAMES, PAUSE_FRAMES + len(table)],
        "phonemes": speech.phones,
        "durations": speech.durations,
    }


def write_spire(folder: Path, speakers: Sequence[int], sentences: int) -> None:
    folder.mkdir(parents=True)
    with (
        zipfile.ZipFile(folder / "processed.zip", "w") as processed,
        zipfile.ZipFile(folder / "audios.zip", "w") as audios,
    ):
        for speaker in speakers:
            for sentence in range(sentences):
                speech, stem = reading(speaker, sentence), f"spk{speaker}/S7Nu{sentence + 1:04d}"
                processed.writestr(f"processed/{stem}.pt", pt_bytes(spire_values(speech)))
                padded = np.pad(speech.audio, PAUSE_FRAMES * HOP)
                audios.writestr(f"audios/{stem}.wav", wav_bytes(padded, AUDIO_RATE))
    (folder / MARK).touch()


def usc_files(speaker: str, first: int, sentences: int) -> Iterator[tuple[str, bytes]]:
    """Yield the names and contents of the recording whose first sentence has the number `first`.

    Sentence k is `reading`'s sentence `sentences - k`.
    """
    positions, sounds, rows, frame = [], [], [], 0
    for number in range(first, first + 5):
        speech = reading(100 + USC_SPEAKERS.index(speaker), sentences - number)
        pauses = (PAUSE_FRAMES, PAUSE_FRAMES), (0, 0)
        positions.append(np.pad(speech.mm, pauses, "symmetric"))
        sounds.append(np.pad(speech.audio, PAUSE_FRAMES * HOP))
        rows.append(f"{frame / RATE},{(frame := frame + PAUSE_FRAMES) / RATE},sil,,,")
        for phone, count in zip(speech.phones, speech.durations, strict=True):
            rows.append(f"{frame / RATE},{(frame := frame + count) / RATE},{phone},a,A, B,{number}")
        frame += PAUSE_FRAMES
    audio = soxr.resample(np.concatenate(sounds), AUDIO_RATE, USC_AUDIO_RATE).astype(np.float32)
    coils = np.concatenate(positions).reshape(-1, 6, 2).swapaxes(0, 1) * [-1, 1]
    signals = [("AUDIO", USC_AUDIO_RATE, audio[:, None])] + [
        (name, RATE, np.pad(mm, ((0, 0), (0, 1))))
        for name, mm in zip(USC_SENSORS, coils, strict=True)
    ]
    stem = f"usctimit_ema_{speaker.lower()}_{first:03d}_{first + 4:03d}"
    fields = [(name, "O") for name in ("NAME", "SRATE", "SIGNAL")]
    scipy.io.savemat(mat := io.BytesIO(), {stem: np.array(signals, fields)})
    yield f"mat/{stem}.mat", mat.getvalue()
    yield f"wav/{stem}.wav", wav_bytes(audio, USC_AUDIO_RATE)
    labels = stem.replace("_ema_", "_mri_") if speaker == "M3" else stem
    yield f"trans/{labels}.trans", "\n".join(rows).encode()


def write_usc(folder: Path, speakers: Sequence[str], sentences: int) -> None:
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "USC-TIMIT.zip", "w") as archive:
        for speaker in speakers:
            for first in range(1, sentences, 5):
                for name, content in usc_files(speaker, first, sentences):
                    archive.writestr(f"USC-TIMIT/EMA/Data/{speaker}/{name}", content)
    (folder / MARK).touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--hours", type=float, default=5, help="of audio, from 42 speakers")
    args = parser.parse_args()
    sentences = 5 * max(3, round(args.hours * 3600 / SENTENCE_SECONDS / 42 / 5))
    write_spire(args.folder / "spire_ema", range(1, 39), sentences)
    write_usc(args.folder / "usc_timit", USC_SPEAKERS, sentences)
    print(f"{sentences} sentences from each of 42 speakers, in {args.folder}")


if __name__ == "__main__":
    main()
