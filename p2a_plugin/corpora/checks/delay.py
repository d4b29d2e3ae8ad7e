"""The delay between two streams: the shift at which one best predicts the other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE, UNLABELLED, Utterance
from p2a_plugin.formats.audio import SAMPLE_RATE, Audio, read_audio
from p2a_plugin.phonetics.timed_phones import Vocabulary, speech_span

_REACH = 60
LAGS_MS = np.arange(-_REACH, _REACH + 1) * 1000 // FRAME_RATE
# Enough for a steady estimate, whatever the size of the corpus.
_MOST_UTTERANCES, _MOST_FRAMES, _FEWEST_FRAMES = 60, 600, 1000
# Articulators reach their targets within this much of the sounds that they make.
_LARGEST_NATURAL_MS = 40
# A map that explains this much at every shift has learnt a few sentences, not their timing.
_LEARNT_BY_HEART = 0.25
_WINDOW, _BANDS = SAMPLE_RATE // 50, 24


@dataclass(frozen=True)
class Delay:
    stream: str
    other: str
    # For each of LAGS_MS, the share of the stream's variance that the other one explains.
    explained: np.ndarray

    @property
    def ms(self) -> int:
        """The best shift in ms, which is positive if the stream is late."""
        return int(LAGS_MS[self.explained.argmax()])

    @property
    def is_unknowable(self) -> bool:
        return bool(self.explained.min() >= _LEARNT_BY_HEART)

    @property
    def is_clear(self) -> bool:
        inside = 0 < self.explained.argmax() < len(LAGS_MS) - 1
        return bool(inside and self.explained.max() > 1.5 * self.explained.min() + 0.01)

    @property
    def is_fault(self) -> bool:
        return not self.is_unknowable and (not self.is_clear or abs(self.ms) > _LARGEST_NATURAL_MS)

    def __str__(self) -> str:
        if self.is_unknowable:
            return f"{self.stream} fits the {self.other} at any shift: too few different sentences"
        if not self.is_clear:
            return f"{self.stream} fits the {self.other} at no shift up to {LAGS_MS[-1]} ms"
        if self.ms == 0:
            return f"{self.stream} is in step with the {self.other}"
        side = "behind" if self.ms > 0 else "ahead of"
        return f"{self.stream} is {abs(self.ms)} ms {side} the {self.other}"


def delays(utterances: Sequence[Utterance], audio: Mapping[str, Audio]) -> Iterator[Delay]:
    """Estimate the delay between each pair of EMA, labels and audio that there is enough of."""
    sample = utterances[:: -(-len(utterances) // _MOST_UTTERANCES)]
    labelled = [utterance for utterance in sample if UNLABELLED not in utterance.labels.phones]
    vocabulary = Vocabulary.of(utterance.labels for utterance in labelled)
    one_hot = np.eye(len(vocabulary.tokens), dtype=np.float32)
    spans = {utterance.name: speech_span(utterance.labels)[1] for utterance in sample}
    spans = {
        name: slice(span.start, min(span.stop, span.start + _MOST_FRAMES))
        for name, span in spans.items()
    }
    streams = {
        "EMA": {utterance.name: utterance.ema for utterance in sample},
        "labels": {
            utterance.name: one_hot[
                vocabulary.frames(utterance.labels)[: spans[utterance.name].stop]
            ]
            for utterance in labelled
        },
        "audio": dict(_spectra(spans, audio)),
    }
    for stream, other in ("EMA", "labels"), ("EMA", "audio"), ("audio", "labels"):
        names = sorted(streams[stream].keys() & streams[other].keys())
        pairs = [(streams[other][name], streams[stream][name], spans[name]) for name in names]
        if sum(span.stop - span.start for _, _, span in pairs) >= _FEWEST_FRAMES:
            yield Delay(stream, other, _explained(pairs))


def _explained(pairs: list[tuple[np.ndarray, np.ndarray, slice]]) -> np.ndarray:
    """[lags]: R² of a linear map from the first of each pair, within its span, to the second."""
    inputs, outputs = [], []
    for source, target, span in pairs:
        inputs.append(source[span])
        # Beyond the recording its ends are held, so that every shift is judged on the same frames.
        rows = np.arange(span.start - _REACH, span.stop + _REACH).clip(0, len(target) - 1)
        known = np.isfinite(target[rows])
        mean = np.nansum(target[rows], 0) / np.maximum(known.sum(0), 1)
        outputs.append(np.where(known, target[rows] - mean, 0))
    # Less each utterance's mean, which tells of posture and loudness, not of timing.
    design = np.concatenate([frames - frames.mean(0) for frames in inputs]).astype(np.float64)
    inverse, shares = np.linalg.pinv(design.T @ design, 1e-8, hermitian=True), []
    for lag in range(len(LAGS_MS)):
        parts = [out[lag : lag + len(rows)] for out, rows in zip(outputs, inputs, strict=True)]
        shifted = np.concatenate(parts).astype(np.float64)
        products = design.T @ shifted
        variance = np.einsum("fc,fc->c", shifted, shifted) + 1e-9
        shares.append((((inverse @ products) * products).sum(0) / variance).mean())
    return np.array(shares)


def _spectra(
    spans: Mapping[str, slice], audio: Mapping[str, Audio]
) -> Iterator[tuple[str, np.ndarray]]:
    """Coarse log spectra [frames, bands], up to a little past each span. They need no torch."""
    hop = SAMPLE_RATE // FRAME_RATE
    edges = np.unique(np.geomspace(2, _WINDOW // 2, _BANDS).astype(int))
    for name in sorted(spans.keys() & audio.keys()):
        try:
            samples = read_audio(audio[name])
        except (UserError, OSError):
            continue  # the check of lengths reports it, or stage 3 asks for its channel
        length = (spans[name].stop + _REACH) * hop
        padded = np.pad(samples[:length], (_WINDOW // 2, max(0, length - len(samples)) + _WINDOW))
        windows = sliding_window_view(padded, _WINDOW)[:length:hop] * np.hanning(_WINDOW)
        power = np.add.reduceat(np.abs(np.fft.rfft(windows)) ** 2, edges, 1)
        yield name, np.log(power + 1e-6 * power.mean() + 1e-20)
