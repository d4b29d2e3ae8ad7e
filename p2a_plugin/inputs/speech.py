"""Audio, as the features of a front end: LSFs, log-mel spectra, MFCCs or an encoder's states."""

import hashlib
import importlib
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.records import FRAME_RATE, Seconds
from p2a_plugin.formats.audio import (
    SAMPLE_RATE,
    audio_channels,
    audio_digest,
    audio_seconds,
    check_audio_covers,
    read_audio,
)
from p2a_plugin.formats.data_folder import AUDIO_TABLE, DataFolder
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.corpus_lsf import CorpusLSF
from p2a_plugin.inputs.features import FeatureInput
from p2a_plugin.inputs.frontends.encoder import STRIDE, Encoder

# Each front end's module is imported on use, since one needs torch and the other WORLD.
_MODULES = {"lsf": "lsf", "log_mel": "mel", "mfcc": "mel"}
# An hour of three encoder layers takes 1.7 GB in float32.
_LONGEST_EXACT_DUMP: Seconds = 3600


class Speech(FeatureInput):
    name, reads = "speech", "audio"

    frontend: Literal["lsf", "log_mel", "mfcc", "encoder"] = "lsf"
    frontend_conf: dict[str, Any] = Field(
        default={}, description="The audio's channel, or an encoder"
    )
    speech_mean: list[FiniteFloat] = []
    speech_std: list[FiniteFloat] = []

    @classmethod
    def is_asked_for(cls, config: Mapping[str, Any]) -> bool:
        return cls.name in config["inputs"] and not CorpusLSF.is_asked_for(config)

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        others = self.frontend_conf.keys() - {"channel"}
        counts = self.channel is None or (isinstance(self.channel, int) and self.channel > 0)
        if not counts or (not self.encoder and others):
            raise ValueError("frontend_conf takes only `channel: N`, counted from 1")
        return self

    @property
    def channel(self) -> int | None:
        """The channel of the training corpus's audio files, counted from 1."""
        return self.frontend_conf.get("channel")

    @cached_property
    def encoder(self) -> Encoder | None:
        if self.frontend != "encoder":
            return None
        match {"revision": None, "channel": None} | self.frontend_conf:
            case {"name": str(name), "layers": [*layers], "revision": str() | None as pin, **rest}:
                are_numbers = all(isinstance(layer, int) and layer > 0 for layer in layers)
                if layers and are_numbers and len(rest) == 1:
                    return Encoder(name, tuple(sorted(set(layers))), pin)
        raise ValueError(
            "an encoder's frontend_conf takes `name`, `layers: [N, ...]` counted from 1, "
            "and optionally `revision` and `channel`"
        )

    def pinned(self) -> Self:
        return self._with_encoder(self.encoder.pinned()) if self.encoder else self

    def portable(self) -> Self:
        return self._with_encoder(self.encoder.portable()) if self.encoder else self

    @property
    def stride(self) -> int:
        return STRIDE if self.encoder else 1

    @property
    def folder_name(self) -> str:
        parts = [str(self.frontend)]
        if self.encoder:
            parts.append(hashlib.sha256(repr(self.encoder.portable()).encode()).hexdigest()[:8])
        return "_".join([*parts, f"channel{self.channel}"] if self.channel else parts)

    def is_compact(self, sources: Mapping[str, Source]) -> bool:
        frames = sum(source.labels.frame_count for source in sources.values())
        return self.encoder is not None and frames > _LONGEST_EXACT_DUMP * FRAME_RATE

    def threads(self, jobs: int | None) -> int | None:
        return 1 if self.encoder else jobs  # an encoder spreads one utterance over the cores

    def require(self, data: DataFolder) -> dict[str, Any]:
        audio, names = data.audio(), (utterance.name for utterance in data.utterances)
        if absent := [name for name in names if name not in audio]:
            raise UserError(
                f"{data.path / AUDIO_TABLE}: the model needs audio, and there is none for "
                f"{first_few(absent)}."
            )
        return {}

    def digest(self, sources: Mapping[str, Source]) -> str:
        files = "".join(audio_digest(source.audio) for source in sources.values() if source.audio)
        return hashlib.sha256((self.folder_name + files).encode()).hexdigest()

    def channel_of(self, source: Source) -> int | None:
        """Return the channel to read. The training corpus's choice does not apply to mono audio."""
        if source.channel is None and self.channel and source.audio:
            return self.channel if audio_channels(source.audio) > 1 else None
        return source.channel

    def extract(self, source: Source, frames: slice) -> np.ndarray | None:
        """Frame k is centred on the instant k / FRAME_RATE seconds."""
        if (audio := source.audio) is None:
            return None
        # Only these frames are read, with a second or more on either side.
        start, stop = max(frames.start // FRAME_RATE - 1, 0), frames.stop // FRAME_RATE + 2
        samples = source.gain * read_audio(audio, self.channel_of(source), start, stop)
        if len(samples) < (stop - start) * SAMPLE_RATE:
            check_audio_covers(audio, audio_seconds(audio), frames.stop)
        cut = slice(frames.start - start * FRAME_RATE, frames.stop - start * FRAME_RATE)
        samples = np.pad(samples, (0, max(cut.stop * SAMPLE_RATE // FRAME_RATE - len(samples), 0)))
        if self.encoder:
            return self.encoder.features(samples, cut)
        module = importlib.import_module(f"p2a_plugin.inputs.frontends.{_MODULES[self.frontend]}")
        return getattr(module, self.frontend)(samples)[cut].astype(np.float32)

    def _with_encoder(self, encoder: Encoder) -> Self:
        settings = asdict(encoder) | {"layers": list(encoder.layers)}
        return self.replace(frontend_conf=self.frontend_conf | settings)
