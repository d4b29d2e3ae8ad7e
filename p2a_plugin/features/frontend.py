"""Which features a model takes from speech, as its config names them."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from p2a_plugin.errors import UserError
from p2a_plugin.formats.audio import SAMPLE_RATE, read_audio
from p2a_plugin.formats.records import FRAME_RATE, Seconds

# Each function's module, imported on use: one needs torch, and the other WORLD.
_MODULES = {"lsf": "lsf", "log_mel": "mel", "mfcc": "mel"}
# LSFs that came with a corpus. Another analysis made them, so ours cannot stand in for them.
CORPUS_LSF = "corpus_lsf"
LSF_WIDTH = 41
FRONTENDS = (*_MODULES, CORPUS_LSF)
_LONGEST_PADDING: Seconds = 0.1


@dataclass(frozen=True)
class Frontend:
    name: str
    # Of the audio files, counted from 1.
    channel: int | None = None

    @classmethod
    def from_config(cls, config: Mapping[str, Any], source: object) -> "Frontend | None":
        """None for a model that takes phones."""
        inputs = config.get("inputs", "phones")
        if inputs not in ("phones", "speech", ["phones"], ["speech"]):
            raise UserError(f"{source}: inputs must be [phones] or [speech], not {inputs!r}.")
        if "speech" not in inputs:
            return None
        name, settings = config.get("frontend", "lsf"), config.get("frontend_conf") or {}
        if name not in FRONTENDS:
            raise UserError(f"{source}: frontend must be {', '.join(_MODULES)}, not {name!r}.")
        match settings:
            case {"channel": int(channel), **others} if channel > 0 and not others:
                return cls(name, channel)
            case {} if not settings:
                return cls(name)
        raise UserError(f"{source}: frontend_conf takes only `channel: N`, counted from 1.")

    def as_config(self) -> dict[str, Any]:
        settings = {"channel": self.channel} if self.channel else {}
        return {"inputs": ["speech"], "frontend": self.name, "frontend_conf": settings}

    @property
    def folder_name(self) -> str:
        return self.name + (f"_channel{self.channel}" if self.channel else "")

    def extract(self, audio: Path, frames: slice) -> np.ndarray:
        """Float32 [frames, width]. Frame k is centred on the instant k / FRAME_RATE seconds."""
        samples = read_audio(audio, self.channel)
        check_audio_covers(audio, len(samples) / SAMPLE_RATE, frames.stop)
        missing = frames.stop * SAMPLE_RATE // FRAME_RATE - len(samples)
        module = importlib.import_module(f"p2a_plugin.features.{_MODULES[self.name]}")
        features = getattr(module, self.name)(np.pad(samples, (0, max(missing, 0))))
        return features[frames].astype(np.float32)


def check_audio_covers(audio: Path, length: Seconds, frames: int) -> None:
    if frames / FRAME_RATE - length > _LONGEST_PADDING:
        raise UserError(
            f"{audio}: ends at {length:.2f} s, but the speech in its "
            f"EMA and labels goes on to {frames / FRAME_RATE:.2f} s."
        )
