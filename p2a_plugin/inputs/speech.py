"""A data folder's acoustic features, frame for frame with its EMA between the outer silences."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.files import file_digest
from p2a_plugin.core.records import Utterance
from p2a_plugin.core.threads import in_threads
from p2a_plugin.formats.data_folder import AUDIO_TABLE, LSF_TABLE, DataFolder, check_corpus_lsf
from p2a_plugin.formats.kaldi import read_matrix, read_optional_table
from p2a_plugin.inputs.frontends.frontend import CORPUS_LSF, Frontend
from p2a_plugin.phonetics.timed_phones import speech_span


class Speech:
    def __init__(self, data: DataFolder, frontend: Frontend) -> None:
        self.data, self.frontend = data, frontend
        # Where stage 3 has left an utterance's features already: the scp, and its entry.
        self.dumped: dict[str, tuple[Path, str]] = {}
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
        digest = hashlib.sha256(self.frontend.folder_name.encode())
        for each in self.data.utterances:
            if self._given:
                digest.update(self._corpus_lsf(each).tobytes())
            else:
                digest.update(file_digest(self.audio(each)).encode())
        return digest.hexdigest()

    def features(self, jobs: int | None) -> Iterator[np.ndarray]:
        """Each utterance's, between its outer silences. `jobs` threads run, or one a core."""
        utterances, jobs = self.data.utterances, self.frontend.threads(jobs)
        return in_threads(lambda n: self.extract(n, speech_span(n.labels)[1]), utterances, jobs)

    def extract(self, utterance: Utterance, frames: slice) -> np.ndarray:
        """Float32 [rows, width]."""
        if utterance.name in self.dumped and frames == speech_span(utterance.labels)[1]:
            scp, location = self.dumped[utterance.name]
            return read_matrix(scp, utterance.name, location)
        if self._given:
            return self._corpus_lsf(utterance)[frames]
        return self.frontend.extract(self.audio(utterance), frames)

    def audio(self, utterance: Utterance) -> Path:
        return Path(self._locations[utterance.name])

    def _corpus_lsf(self, utterance: Utterance) -> np.ndarray:
        lsf = read_matrix(self._table, utterance.name, self._locations[utterance.name])
        check_corpus_lsf(lsf, len(utterance.ema), f"{self._table}, {utterance.name}")
        return lsf
