#!/usr/bin/env python3
"""The TMDN's parts against their alternatives: features, gradient and trajectory generation.

The sides of each comparison take turns, and the median round of each is reported. Results are
checked against each other first. The generation rows need `pip install '.[bench]'`.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from p2a_plugin.core.records import FRAME_RATE, TimedPhones
from p2a_plugin.formats.audio import SAMPLE_RATE, read_audio
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.frontends import lsf
from p2a_plugin.inputs.speech import Speech
from p2a_plugin.models.tmdn.frames import Examples, Frames
from p2a_plugin.models.tmdn.generation import generate
from p2a_plugin.models.tmdn.network import TMDN
from p2a_plugin.task.trainer import keep_freed_memory

ROOT = Path(__file__).resolve().parents[1]
CHANNELS, FRAMES, ROUNDS = 12, 16384, 7


def race(*sides: Callable[[], object]) -> list[float]:
    """Each side's median seconds."""
    seconds: list[list[float]] = [[] for _ in sides]
    for _ in range(1 + ROUNDS):
        for side, times in zip(sides, seconds, strict=True):
            start = time.perf_counter()
            side()
            times.append(time.perf_counter() - start)
    return [statistics.median(times[1:]) for times in seconds]


def features(corpus: Path) -> None:
    files = sorted(path for path in corpus.iterdir() if path.suffix in (".wav", ".flac"))[:12]
    audio = [read_audio(path) for path in files]
    spans = [slice(0, len(samples) * FRAME_RATE // SAMPLE_RATE) for samples in audio]
    with threadpool_limits(1, "blas"):
        ours, envelope = race(
            lambda: list(
                map(Speech().extract, [Source(TimedPhones((), ()), file) for file in files], spans)
            ),
            lambda: [list(lsf.envelope(samples)) for samples in audio],
        )
    speed = sum(map(len, audio)) / SAMPLE_RATE / ours
    print(f"LSFs from files: {speed:.0f} x real time, {ours / envelope:.2f} x the envelope's time")


def plain_network(hidden: Tensor, output: Tensor) -> torch.nn.Module:
    layers = []
    for matrix in hidden, output:
        layers.append(torch.nn.Linear(matrix.shape[1] - 1, len(matrix)))
        layers[-1].load_state_dict({"weight": matrix[:, :-1], "bias": matrix[:, -1]})
    return torch.nn.Sequential(layers[0], torch.nn.Tanh(), layers[1])


def gradient() -> None:
    """Plain torch gets its windows and deltas ready-made, and the batch size that suits it best."""
    model = TMDN(CHANNELS, 41)
    frames = Frames(torch.randn(FRAMES, 41) / 4, [FRAMES], model.context)
    examples = Examples(frames, torch.randn(FRAMES, CHANNELS) / 4, model.scales)
    numbers, result = torch.arange(1, FRAMES - 1), model.stack.blank()
    windows = frames.inputs(numbers)[:, :-1].contiguous()
    rows = frames.with_deltas(examples.positions, numbers).mT.contiguous()
    networks = [
        plain_network(hidden, output[: 7 * count])
        for hidden, output, count in zip(*model.stack.tensors, model.mixtures_of, strict=True)
    ]

    def plain(batch: int) -> None:
        for network, channel in zip(networks, model.channel_of, strict=True):
            network.zero_grad()
            for x, y in zip(windows.split(batch), rows[channel].split(batch), strict=True):
                logits, means, log_stds = network(x).view(len(x), -1, 7).split([1, 3, 3], 2)
                costs = (log_stds + ((y[:, None] - means) * (-log_stds).exp()).square() / 2).sum(2)
                (
                    -(logits[..., 0].log_softmax(1) - costs).logsumexp(1).sum() / len(numbers)
                ).backward()

    ours, *theirs = race(
        lambda: examples.losses(model.stack, model.channel_of, numbers, result),
        *(partial(plain, batch) for batch in (1024, 4096, FRAMES)),
    )
    expected = torch.stack([next(each.parameters()).grad for each in networks])  # type: ignore[misc]
    torch.testing.assert_close(result.hidden[..., :-1], expected, atol=1e-5, rtol=1e-3)
    print(
        f"gradient of {len(networks)} networks: {FRAMES / ours:,.0f} frames/s, "
        f"{min(theirs) / ours:.1f} x plain torch"
    )


def generation(lengths: list[int]) -> None:
    with warnings.catch_warnings(action="ignore"):
        from nnmnkwii.paramgen import mlpg

    random, shape = np.random.default_rng(0), (CHANNELS, 1, 3, sum(lengths))
    means, variances = random.normal(size=shape), random.lognormal(size=shape)
    weights = np.ones((CHANNELS, 1, sum(lengths)))
    windows = [(0, 0, np.ones(1)), (1, 1, np.array([-0.5, 0, 0.5])), (1, 1, np.array([1.0, -2, 1]))]
    their_means, their_variances = (
        np.split(each[:, 0].T.reshape(sum(lengths), -1), np.cumsum(lengths)[:-1])
        for each in (means, variances)
    )
    sides: list[Callable[[], np.ndarray]] = [
        lambda: generate(weights, means, variances, lengths).T,
        lambda: np.vstack(list(map(partial(mlpg, windows=windows), their_means, their_variances))),
    ]
    np.testing.assert_allclose(sides[0](), sides[1](), atol=1e-8)
    ours, theirs = race(*sides)
    print(
        f"generation, {len(lengths)} x {lengths[0]} frames: {sum(lengths) / ours:,.0f} frames/s, "
        f"{theirs / ours:.1f} x nnmnkwii"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus_dir", type=Path, default=ROOT / "egs2/demo/p2a1/corpus")
    args = parser.parse_args()
    torch.manual_seed(0)
    keep_freed_memory()
    print(f"{torch.get_num_threads()} threads, {CHANNELS} channels")
    features(args.corpus_dir)
    gradient()
    for lengths in [40], [600], [6000], [600] * 16:
        generation(lengths)


if __name__ == "__main__":
    main()
