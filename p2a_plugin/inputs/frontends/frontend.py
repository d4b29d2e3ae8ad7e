"""Which inputs a model takes, and which features from speech, as its config names them."""

import hashlib
import importlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE
from p2a_plugin.formats.audio import (
    SAMPLE_RATE,
    Audio,
    audio_channels,
    audio_seconds,
    check_audio_covers,
    read_audio,
)
from p2a_plugin.inputs.frontends.encoder import STRIDE, Encoder

# Each function's module, imported on use: one needs torch, and the other WORLD.
_MODULES = {"lsf": "lsf", "log_mel": "mel", "mfcc": "mel"}
_ENCODER = "encoder"
# LSFs that came with a corpus. Another analysis made them, so ours cannot stand in for them.
CORPUS_LSF = "corpus_lsf"
FRONTENDS = (*_MODULES, _ENCODER, CORPUS_LSF)


def input_kinds(config: Mapping[str, Any], source: object) -> list[str]:
    inputs = config.get("inputs", "phones")
    given = inputs if isinstance(inputs, list) else [inputs]
    kinds = [kind for kind in ("phones", "speech") if kind in given]
    if not 0 < len(kinds) == len(given):
        raise UserError(f"{source}: inputs must be [phones], [speech] or both, not {inputs!r}.")
    return kinds


@dataclass(frozen=True)
class Frontend:
    name: str
    # Of the audio files, counted from 1.
    channel: int | None = None
    encoder: Encoder | None = None

    @classmethod
    def from_config(cls, config: Mapping[str, Any], source: object) -> "Frontend | None":
        """None for a model that takes only phones."""
        if "speech" not in input_kinds(config, source):
            return None
        name, settings = config.get("frontend", "lsf"), config.get("frontend_conf") or {}
        if name not in FRONTENDS:
            raise UserError(
                f"{source}: frontend must be {', '.join(FRONTENDS[:-1])}, not {name!r}."
            )
        match {"channel": None} | settings if isinstance(settings, dict) else None:
            case {"channel": None | int() as channel, **others} if channel is None or channel > 0:
                if name == _ENCODER:
                    return cls(name, channel, _encoder(others, source))
                if not others:
                    return cls(name, channel)
        raise UserError(f"{source}: frontend_conf takes only `channel: N`, counted from 1.")

    def as_config(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"channel": self.channel} if self.channel else {}
        if self.encoder:
            settings |= asdict(self.encoder) | {"layers": list(self.encoder.layers)}
        return {"frontend": self.name, "frontend_conf": settings}

    def pinned(self) -> "Frontend":
        return replace(self, encoder=self.encoder and self.encoder.pinned())

    def portable(self) -> "Frontend":
        return replace(self, encoder=self.encoder and self.encoder.portable())

    @property
    def stride(self) -> int:
        """The frames that a row of features covers."""
        return STRIDE if self.encoder else 1

    @property
    def folder_name(self) -> str:
        mark = hashlib.sha256(repr(self.portable().encoder).encode()).hexdigest()[:8]
        return (
            self.name
            + f"_{mark}" * bool(self.encoder)
            + f"_channel{self.channel}" * bool(self.channel)
        )

    def threads(self, jobs: int | None) -> int | None:
        """How many utterances to extract at once. An encoder spreads one over the cores itself."""
        return 1 if self.encoder else jobs

    def for_audio(self, audio: Audio, channel: int | None) -> "Frontend":
        """With the given channel. The training corpus's own choice does not apply to mono."""
        if channel is None and self.channel and audio_channels(audio) > 1:
            return self
        return replace(self, channel=channel)

    def extract(self, audio: Audio, frames: slice, gain: float = 1.0) -> np.ndarray:
        """Float32 [rows, width]. Frame k is centred on the instant k / FRAME_RATE seconds."""
        # Only these frames are read, with a second or more on either side.
        start, stop = max(frames.start // FRAME_RATE - 1, 0), frames.stop // FRAME_RATE + 2
        samples = gain * read_audio(audio, self.channel, start, stop)
        if len(samples) < (stop - start) * SAMPLE_RATE:
            check_audio_covers(audio, audio_seconds(audio), frames.stop)
        own = slice(frames.start - start * FRAME_RATE, frames.stop - start * FRAME_RATE)
        samples = np.pad(samples, (0, max(own.stop * SAMPLE_RATE // FRAME_RATE - len(samples), 0)))
        if self.encoder:
            return self.encoder.features(samples, own)
        module = importlib.import_module(f"p2a_plugin.inputs.frontends.{_MODULES[self.name]}")
        return getattr(module, self.name)(samples)[own].astype(np.float32)


def _encoder(settings: dict[Any, Any], source: object) -> Encoder:
    match {"revision": None} | settings:
        case {"name": str(name), "layers": [*layers], "revision": str() | None as revision, **rest}:
            if layers and not rest and all(isinstance(n, int) and n > 0 for n in layers):
                return Encoder(name, tuple(sorted(set(layers))), revision)
    raise UserError(
        f"{source}: an encoder's frontend_conf takes `name`, `layers: [N, ...]` counted from 1, "
        "and if you wish `revision` and `channel`."
    )
