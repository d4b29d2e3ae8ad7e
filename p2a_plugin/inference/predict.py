"""Trajectories in mm, from timed phones or from speech features."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from p2a_plugin.errors import UserError
from p2a_plugin.features.phones import Vocabulary, speech_span
from p2a_plugin.formats.records import Prediction, TimedPhones
from p2a_plugin.inference.spec import ModelSpec
from p2a_plugin.inference.store import TrainedModel

# An utterance's labels, and the network's input for the frames between its outer silences.
type _Example = tuple[TimedPhones, np.ndarray]


def predict(
    model: TrainedModel,
    utterances: Iterable[TimedPhones],
    batch_frames: int,
    speech: Iterable[np.ndarray] = (),
) -> Iterator[Prediction[np.ndarray]]:
    """Every frame of each utterance, which must hold some speech.

    For a model with a front end, `speech` has each one's features between its outer silences.
    The network never saw those silences, so there the nearest prediction is held.
    """
    normaliser = model.spec.normaliser
    device = next(model.network.parameters()).device
    for batch in _batches(_examples(model.spec, utterances, speech), batch_frames):
        labels, inputs = zip(*batch, strict=True)
        lengths = [len(each) for each in inputs]
        with torch.no_grad():
            joined = torch.from_numpy(np.concatenate(inputs)).to(device)
            output = model.network.predict(joined, lengths)
        ema = normaliser.to_mm(output.ema.cpu().numpy())
        std = None if output.std is None else normaliser.distance_in_mm(output.std.cpu().numpy())
        variants = {n: normaliser.to_mm(each.cpu().numpy()) for n, each in output.variants.items()}
        for each, start in zip(labels, np.cumsum([0, *lengths]), strict=False):
            span = speech_span(each)[1]
            rows = start + np.arange(each.frame_count).clip(span.start, span.stop - 1) - span.start
            yield Prediction(
                ema[rows],
                None if std is None else std[rows],
                {name: mm[rows] for name, mm in variants.items()},
            )


def _examples(
    spec: ModelSpec, utterances: Iterable[TimedPhones], speech: Iterable[np.ndarray]
) -> Iterator[_Example]:
    if spec.frontend is None:
        vocabulary = Vocabulary(spec.token_list)
        yield from ((each, vocabulary.frames(speech_span(each)[0])) for each in utterances)
        return
    normaliser = spec.speech_normaliser
    for labels, features in zip(utterances, speech, strict=True):
        if features.shape[1] != len(normaliser.mean):
            raise UserError(
                f"The model takes {len(normaliser.mean)} features a frame, "
                f"but the data have {features.shape[1]}."
            )
        yield labels, normaliser.normalise(features)


def _batches(examples: Iterable[_Example], batch_frames: int) -> Iterator[list[_Example]]:
    batch: list[_Example] = []
    frames = 0
    for labels, inputs in examples:
        if batch and frames + len(inputs) > batch_frames:
            yield batch
            batch, frames = [], 0
        batch.append((labels, inputs))
        frames += len(inputs)
    if batch:
        yield batch
