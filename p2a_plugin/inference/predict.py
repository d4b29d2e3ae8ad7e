"""Trajectories in mm, from timed phones or from speech. Stage 7 and `Articulator` share this."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch

from p2a_plugin.core.records import FRAME_RATE, SILENCE, Prediction
from p2a_plugin.core.threads import in_threads
from p2a_plugin.core.windows import join, windows
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.phones import Phones
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.phonetics.timed_phones import stretches

# Few enough that the allocator keeps a layer's memory for the next batch.
BATCH_FRAMES = 8000
# A longer pause lies between utterances, which no network has learnt.
_LONGEST_PAUSE = 2 * FRAME_RATE
# These bound the memory of a long input.
_WINDOW, _OVERLAP = 60 * FRAME_RATE, 4 * FRAME_RATE

# A piece's frames, and the network's input for them.
type _Example = tuple[int, np.ndarray]


def predict(
    model: TrainedModel,
    sources: Sequence[Source],
    batch_frames: int = BATCH_FRAMES,
    jobs: int | None = None,
    variants: bool = False,
) -> Iterator[Prediction[np.ndarray]]:
    """Yield a prediction for every frame of each source. `jobs` threads extract features.

    The network sees only speech and short pauses. Before and after them the nearest prediction is
    held, and a long pause is bridged by a straight line.
    """
    spec = model.spec
    # Phones alone say nothing about a pause, unless training had some.
    phones = spec.input(Phones)
    knows_pauses = spec.feature_inputs or phones is None or SILENCE in phones.token_list
    longest_pause = _LONGEST_PAUSE if knows_pauses else 0
    plans = [
        [
            window
            for stretch in stretches(each.labels, longest_pause)
            for window in windows(stretch, _WINDOW, _OVERLAP)
        ]
        for each in sources
    ]

    def example(piece: tuple[Source, slice]) -> _Example:
        source, frames = piece
        return frames.stop - frames.start, spec.rows(source, frames)

    pieces = ((each, frames) for each, plan in zip(sources, plans, strict=True) for frames in plan)
    threads = spec.feature_inputs[0].threads(jobs) if spec.feature_inputs else 1
    examples = in_threads(example, pieces, threads)
    results = (
        result
        for batch in _batches(examples, batch_frames)
        for result in _predict_batch(model, batch, variants)
    )
    for source, plan in zip(sources, plans, strict=True):
        yield _whole(plan, list(islice(results, len(plan))), source.labels.frame_count)


def _predict_batch(
    model: TrainedModel, batch: list[_Example], variants: bool
) -> Iterator[Prediction[np.ndarray]]:
    normaliser, (lengths, inputs) = model.spec.normaliser, zip(*batch, strict=True)
    device = next(model.network.parameters()).device
    with torch.inference_mode():
        joined = torch.from_numpy(np.concatenate(inputs)).to(device)
        output = model.network.predict(joined, lengths, variants)
    ema = normaliser.to_mm(output.ema.cpu().numpy())
    std = None if output.std is None else normaliser.distance_in_mm(output.std.cpu().numpy())
    others = {name: normaliser.to_mm(each.cpu().numpy()) for name, each in output.variants.items()}
    for end, length in zip(np.cumsum(lengths), lengths, strict=True):
        rows = slice(end - length, end)
        own = {name: mm[rows] for name, mm in others.items()}
        yield Prediction(ema[rows], None if std is None else std[rows], own)


def _whole(
    plan: list[slice], parts: list[Prediction[np.ndarray]], count: int
) -> Prediction[np.ndarray]:
    stds = [each.std for each in parts if each.std is not None]
    return Prediction(
        join(plan, [each.ema for each in parts], count),
        join(plan, stds, count) if stds else None,
        {n: join(plan, [each.variants[n] for each in parts], count) for n in parts[0].variants},
    )


def _batches(examples: Iterable[_Example], batch_frames: int) -> Iterator[list[_Example]]:
    batch: list[_Example] = []
    frames = 0
    for length, inputs in examples:
        if batch and frames + length > batch_frames:
            yield batch
            batch, frames = [], 0
        batch.append((length, inputs))
        frames += length
    if batch:
        yield batch
