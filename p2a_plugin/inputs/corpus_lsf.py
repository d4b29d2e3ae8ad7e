"""The LSFs that come with mngu0. Another analysis made them, so ours cannot stand in for them."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import FiniteFloat

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.formats.data_folder import LSF_TABLE, LSF_WIDTH, DataFolder, check_corpus_lsf
from p2a_plugin.formats.kaldi import read_matrix, read_optional_table
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.features import FeatureInput

CORPUS_LSF = "corpus_lsf"


class CorpusLSF(FeatureInput):
    name, reads = "speech", "entries"

    frontend: Literal["corpus_lsf"] = "corpus_lsf"
    speech_mean: list[FiniteFloat] = []
    speech_std: list[FiniteFloat] = []

    @classmethod
    def is_asked_for(cls, config: Mapping[str, Any]) -> bool:
        return cls.name in config["inputs"] and config.get("frontend") == CORPUS_LSF

    @property
    def folder_name(self) -> str:
        return CORPUS_LSF

    @property
    def has_context(self) -> bool:
        return len(self.speech_mean) > LSF_WIDTH

    def require(self, data: DataFolder) -> dict[str, Callable[[], np.ndarray]]:
        locations = read_optional_table(scp := data.path / LSF_TABLE)
        frames = {utterance.name: len(utterance.ema) for utterance in data.utterances}
        if absent := [name for name in frames if not locations.get(name)]:
            raise UserError(
                f"{scp}: the model needs the LSFs of mngu0's lsf_norm package, and there are none "
                f"for {first_few(absent)}."
            )

        def read(name: str) -> np.ndarray:
            lsf = read_matrix(scp, name, locations[name])
            check_corpus_lsf(lsf, frames[name], f"{scp}, {name}")
            return lsf

        return {name: partial(read, name) for name in frames}

    def digest(self, sources: Mapping[str, Source]) -> str:
        digest = hashlib.sha256(CORPUS_LSF.encode())
        for source in sources.values():
            digest.update(source.entries[self.name]().tobytes())
        return digest.hexdigest()

    def extract(self, source: Source, frames: slice) -> np.ndarray:
        return source.entries[self.name]()[frames]
