"""Trajectories in mm from timed phones."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from p2a_plugin.features.phones import Vocabulary, speech_span
from p2a_plugin.formats.records import TimedPhones
from p2a_plugin.inference.store import TrainedModel


def predict(
    model: TrainedModel, utterances: Iterable[TimedPhones], batch_frames: int
) -> Iterator[np.ndarray]:
    """[frames, channels] mm for each utterance, which must hold some speech.

    The network never saw outer silence, so there the nearest predicted position is held.
    """
    vocabulary, normaliser = Vocabulary(model.spec.token_list), model.spec.normaliser
    device = next(model.network.parameters()).device
    for batch in _batches(utterances, batch_frames):
        spans = [speech_span(labels) for labels in batch]
        tokens = np.concatenate([vocabulary.frames(speech) for speech, _ in spans])
        lengths = [speech.frame_count for speech, _ in spans]
        with torch.no_grad():
            outputs = model.network(torch.from_numpy(tokens).to(device), lengths).cpu()
        for labels, (_, frames), output in zip(batch, spans, outputs.split(lengths), strict=True):
            silences = frames.start, labels.frame_count - frames.stop
            yield np.pad(normaliser.to_mm(output.numpy()), (silences, (0, 0)), mode="edge")


def _batches(utterances: Iterable[TimedPhones], batch_frames: int) -> Iterator[list[TimedPhones]]:
    batch: list[TimedPhones] = []
    frames = 0
    for labels in utterances:
        if batch and frames + labels.frame_count > batch_frames:
            yield batch
            batch, frames = [], 0
        batch.append(labels)
        frames += labels.frame_count
    if batch:
        yield batch
