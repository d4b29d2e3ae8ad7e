"""Every check, run on a corpus's data folders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from p2a_plugin.core.progress import progress
from p2a_plugin.corpora.checks import utterances as single
from p2a_plugin.corpora.checks.delay import Delay, delays
from p2a_plugin.corpora.checks.finding import Finding
from p2a_plugin.corpora.checks.session import Session
from p2a_plugin.corpora.drift import sessions
from p2a_plugin.formats.audio import Audio
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.phonetics.timed_phones import trim_silence

_OVERLAID_UTTERANCES = 10
_MOST_DRAWN = 8


@dataclass(frozen=True)
class Survey:
    findings: list[Finding]
    sessions: list[Session]
    # By speaker.
    delays: dict[str, list[Delay]]

    @classmethod
    def of(cls, train: DataFolder, folders: Sequence[DataFolder]) -> "Survey":
        """Run every check on `folders`, which include `train` and have its order of channels."""
        by_name = {utterance.name: utterance for data in folders for utterance in data.utterances}
        audio: dict[str, Audio] = {
            name: path for data in folders for name, path in data.audio().items()
        }
        ends = {name: pair for data in folders for name, pair in data.label_ends().items()}
        own = {
            speaker: _with_own_channels(replace(train, utterances=tuple(session)))
            for speaker, session in sessions(by_name.values()).items()
        }
        everything = [utterance for data in own.values() for utterance in data.utterances]
        trimmed = [
            Session(speaker, data.channels, list(map(trim_silence, data.utterances)))
            for speaker, data in own.items()
        ]
        lags = {
            speaker: list(delays(data.utterances, audio))
            for speaker, data in progress(own.items(), "checking speakers")
        }
        findings = [
            *_session_findings(trimmed, lags),
            *(
                _together([check(data.utterances, data.channels) for data in own.values()])
                for check in (single.drop_outs, single.spikes)
            ),
            single.audio_lengths(everything, audio),
            single.label_lengths(everything, ends),
            single.long_phones(everything),
            single.rare_phones(train.utterances),
            single.unseen_phones(train.utterances, everything),
        ]
        return cls(findings, trimmed, lags)

    @property
    def drawn(self) -> list[Session]:
        """The few sessions that the page has room to draw. Delays and large jumps come first."""

        def oddness(session: Session) -> tuple[bool, float]:
            late = any(delay.is_fault for delay in self.delays[session.speaker])
            return late, max((abs(jump.size_mm) for jump in session.jumps), default=0)

        oddest = sorted(self.sessions, key=oddness, reverse=True)[:_MOST_DRAWN]
        names = {session.speaker for session in oddest}
        return [session for session in self.sessions if session.speaker in names]


def _with_own_channels(data: DataFolder) -> DataFolder:
    return data.select(data.measured_channels(data.utterances) or data.channels)


def _together(findings: Sequence[Finding]) -> Finding:
    return replace(findings[0], cases=[case for finding in findings for case in finding.cases])


def default_ranges(session: Session) -> list[tuple[int, int]]:
    """The utterances on either side of the largest jump, or else the first and the last."""
    numbers = session.numbers.tolist()
    count = max(1, min(_OVERLAID_UTTERANCES, len(numbers) // 2))
    parts = numbers[:count], numbers[-count:]
    if session.jumps:
        place = max(session.jumps, key=lambda jump: abs(jump.size_mm)).place
        parts = numbers[:place][-count:], numbers[place:][:count]
    return [(part[0], part[-1]) for part in parts]


def _session_findings(
    all_sessions: list[Session], lags: dict[str, list[Delay]]
) -> Iterator[Finding]:
    jumps, drifts, heads, late = [], [], [], []
    for session in all_sessions:
        who = f"{session.speaker}: " if len(all_sessions) > 1 else ""
        jumps += [
            f"{session.channels[jump.channel]} by {jump.size_mm:+.1f} mm "
            f"from {session.utterances[jump.place].name} on"
            for jump in session.jumps
        ]
        drifts += [f"{who}{channel} over {mm:.1f} mm" for channel, mm in session.drifts()]
        heads += [
            f"{who}all coils by {mm:.1f} mm in {axis}" for axis, mm in session.head_movement()
        ]
        late += [f"{who}{delay}" for delay in lags[session.speaker] if delay.is_fault]
    yield Finding(
        "Delay between the streams",
        late,
        "If the EMA is behind by 80 ms, `delay: 0.08` in corpus.yaml undoes that. "
        "Streams that fit at no shift may be paired wrongly.",
    )
    yield Finding(
        "Head movement left uncorrected", heads, "Name the `reference` sensors in corpus.yaml."
    )
    advice = "`drift_normalisation: true` in the training config takes out the trend."
    yield Finding("Jumps", jumps, f"A coil was re-attached, or the posture changed. {advice}")
    yield Finding("Drift", drifts, advice)
