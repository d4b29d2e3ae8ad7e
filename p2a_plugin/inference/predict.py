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

    def windows_of(source: Source) -> list[slice]:
        spoken = stretches(source.labels, longest_pause)
        return [window for stretch in spoken for window in windows(stretch, _WINDOW, _OVERLAP)]

    def example(piece: tuple[Source, slice]) -> _Example:
        source, frames = piece
        return frames.stop - frames.start, spec.rows(source, frames)

    plans = [(source, windows_of(source)) for source in sources]
    pieces = ((source, frames) for source, plan in plans for frames in plan)
    threads = spec.feature_inputs[0].threads(jobs) if spec.feature_inputs else 1
    examples = in_threads(example, pieces, threads)
    results = (
        result
        for batch in _batches(examples, batch_frames)
        for result in _predict_batch(model, batch, variants)
    )
    for source, plan in plans:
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
    others = {name: normaliser.to_mm(mm.cpu().numpy()) for name, mm in output.variants.items()}
    for end, length in zip(np.cumsum(lengths), lengths, strict=True):
        rows = slice(end - length, end)
        cut = {name: mm[rows] for name, mm in others.items()}
        yield Prediction(ema[rows], None if std is None else std[rows], cut)


def _whole(
    plan: list[slice], parts: list[Prediction[np.ndarray]], count: int
) -> Prediction[np.ndarray]:
    stds = [part.std for part in parts if part.std is not None]
    ema = join(plan, [part.ema for part in parts], count)
    variants = {key: [part.variants[key] for part in parts] for key in parts[0].variants}
    joined = {key: join(plan, mm, count) for key, mm in variants.items()}
    return Prediction(ema, join(plan, stds, count) if stds else None, joined)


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
