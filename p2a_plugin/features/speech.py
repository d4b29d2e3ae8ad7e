"""A data folder's acoustic features, frame for frame with its EMA between the outer silences."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import batched
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from p2a_plugin.errors import UserError, first_few
from p2a_plugin.features.frontend import CORPUS_LSF, LSF_WIDTH, Frontend
from p2a_plugin.features.phones import speech_span
from p2a_plugin.formats.data_folder import AUDIO_TABLE, LSF_TABLE, DataFolder
from p2a_plugin.formats.files import file_digest
from p2a_plugin.formats.kaldi import read_matrix, read_optional_table
from p2a_plugin.formats.records import Utterance

# Enough to keep the threads busy, and few enough that a corpus is never in memory at once.
_UTTERANCES_A_THREAD = 32


class Speech:
    def __init__(self, data: DataFolder, frontend: Frontend) -> None:
        self.data, self.frontend = data, frontend
        self._given = frontend.name == CORPUS_LSF
        self._table = data.path / (LSF_TABLE if self._given else AUDIO_TABLE)
        self._locations = read_optional_table(self._table)
        if absent := [each.name for each in data.utterances if not self._locations.get(each.name)]:
            needed = "the LSFs of mngu0's lsf_norm package" if self._given else "audio"
            raise UserError(
                f"{self._table}: the model needs {needed}, and there is none for "
                f"{first_few(absent)}."
            )

    @cached_property
    def digest(self) -> str:
        """Changes with the recordings' contents, and not with where they are stored."""
        digest = hashlib.sha256(repr(self.frontend).encode())
        for each in self.data.utterances:
            if self._given:
                digest.update(self._corpus_lsf(each).tobytes())
            else:
                digest.update(file_digest(self._audio(each)).encode())
        return digest.hexdigest()

    def features(self, jobs: int | None) -> Iterator[np.ndarray]:
        """Float32 [frames, width] for each utterance. `jobs` threads run, or one a core."""
        threads = jobs or os.cpu_count() or 1
        with ThreadPoolExecutor(threads) as pool:
            for group in batched(self.data.utterances, _UTTERANCES_A_THREAD * threads):
                # BLAS would start threads of its own inside each of ours.
                with threadpool_limits(1, "blas"):
                    matrices = list(pool.map(self._features, group))
                yield from matrices

    def _features(self, utterance: Utterance) -> np.ndarray:
        frames = speech_span(utterance.labels)[1]
        if self._given:
            return self._corpus_lsf(utterance)[frames]
        return self.frontend.extract(self._audio(utterance), frames)

    def _audio(self, utterance: Utterance) -> Path:
        return Path(self._locations[utterance.name])

    def _corpus_lsf(self, utterance: Utterance) -> np.ndarray:
        lsf = read_matrix(self._table, utterance.name, self._locations[utterance.name])
        check_corpus_lsf(lsf, len(utterance.ema), f"{self._table}, {utterance.name}")
        return lsf


def check_corpus_lsf(lsf: np.ndarray, frames: int, source: object) -> None:
    if len(lsf) != frames:
        raise UserError(f"{source}: has {len(lsf)} frames, but its EMA has {frames}.")
    if lsf.shape[1] % LSF_WIDTH:
        raise UserError(f"{source}: {lsf.shape[1]} values a frame is no multiple of {LSF_WIDTH}.")
    if not np.isfinite(lsf).all():
        raise UserError(f"{source}: holds values that are not finite.")
