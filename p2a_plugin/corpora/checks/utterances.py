"""Faults within single utterances, and of the phone set."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE, UNLABELLED, Seconds, Utterance, coil_of
from p2a_plugin.corpora.checks.finding import Finding
from p2a_plugin.formats.audio import Audio, audio_seconds
from p2a_plugin.phonetics.timed_phones import is_silence, phone_set, speech_span

_RARE_BELOW = 3
_LONG_PHONE: Seconds = 2.0
_LENGTH_TOLERANCE: Seconds = 0.1
# From the middle of its two neighbours. That is 12 g, where speech stays under 3.
_SPIKE_MM = 1.5


def drop_outs(utterances: Sequence[Utterance], channels: Sequence[str]) -> Finding:
    cases = []
    for utterance in utterances:
        missing = np.isnan(utterance.ema[speech_span(utterance.labels)[1]])
        if missing.any():
            coils = dict.fromkeys(
                coil_of(channels[column]) for column in np.flatnonzero(missing.any(0)).tolist()
            )
            cases.append(f"{utterance.name} ({missing.any(1).sum()} frames of {', '.join(coils)})")
    return Finding("Drop-outs", cases, "They are left out of loss and score.")


def spikes(utterances: Sequence[Utterance], channels: Sequence[str]) -> Finding:
    cases = []
    for utterance in utterances:
        span = speech_span(utterance.labels)[1]
        jolts = np.nan_to_num(np.abs(np.diff(utterance.ema[span], 2, 0)) / 2)
        if jolts.size and jolts.max() > _SPIKE_MM:
            frame, column = divmod(int(jolts.argmax()), len(channels))
            when = (span.start + frame + 1) / FRAME_RATE
            cases.append(
                f"{utterance.name} ({channels[column]}, {jolts.max():.1f} mm at {when:.2f} s)"
            )
    advice = "They are learnt and scored. Mark those samples as missing, or exclude the utterance."
    return Finding("Spikes", cases, advice)


def audio_lengths(utterances: Sequence[Utterance], audio: Mapping[str, Audio]) -> Finding:
    def cases() -> Iterator[str]:
        for utterance in utterances:
            if utterance.name not in audio:
                yield from [f"{utterance.name} (no audio)"] * bool(audio)
                continue
            try:
                excess = audio_seconds(audio[utterance.name]) - len(utterance.ema) / FRAME_RATE
            except (UserError, OSError):
                yield f"{utterance.name} (unreadable)"
                continue
            if abs(excess) > _LENGTH_TOLERANCE:
                yield f"{utterance.name} ({excess:+.2f} s)"

    advice = "This does no harm if both start together. Else check the rates and the pairing."
    return Finding("Audio of another length than its EMA", list(cases()), advice)


def label_lengths(
    utterances: Sequence[Utterance], ends: Mapping[str, tuple[Seconds, Seconds]]
) -> Finding:
    """`ends` has where each utterance's last phone, and its labels, ended before any cut."""
    cases = []
    for utterance in (utterance for utterance in utterances if utterance.name in ends):
        (spoken, labelled), length = ends[utterance.name], len(utterance.ema) / FRAME_RATE
        # Labels that end on a phone need not cover the silence after it.
        shortest = length - _LENGTH_TOLERANCE if labelled > spoken else length / 2
        if not shortest <= labelled <= length + _LENGTH_TOLERANCE:
            cut = f", {spoken - length:.2f} s of speech cut" if spoken > length else ""
            cases.append(f"{utterance.name} ({labelled - length:+.2f} s{cut})")
    advice = "Labels are cut where the EMA ends. Check the rates and the pairing."
    return Finding("Labels of another length than their EMA", cases, advice)


def long_phones(utterances: Sequence[Utterance]) -> Finding:
    cases = [
        f"{utterance.name} ({phone}, {frames / FRAME_RATE:.1f} s)"
        for utterance in utterances
        for phone, frames in zip(utterance.labels.phones, utterance.labels.durations, strict=True)
        if frames > _LONG_PHONE * FRAME_RATE and phone != UNLABELLED and not is_silence(phone)
    ]
    advice = "The aligner may have failed there. Name a pause's label as `silence` in corpus.yaml."
    return Finding(f"Phones of more than {_LONG_PHONE:g} s", cases, advice)


def rare_phones(train: Sequence[Utterance]) -> Finding:
    counts = Counter(
        phone for utterance in train for phone in speech_span(utterance.labels)[0].phones
    )
    rare = sorted(
        phone for phone, count in counts.items() if count < _RARE_BELOW and phone != UNLABELLED
    )
    title = f"Phones that training sees fewer than {_RARE_BELOW} times"
    return Finding(title, rare, "They may be typing errors, or other spellings of a phone.")


def unseen_phones(train: Sequence[Utterance], everything: Sequence[Utterance]) -> Finding:
    known, used = (
        phone_set(utterance.labels for utterance in some) for some in (train, everything)
    )
    advice = "A model from phones can only guess at each."
    return Finding("Phones that training never sees", sorted(used - known - {UNLABELLED}), advice)
