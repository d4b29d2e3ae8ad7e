#!/usr/bin/env python3
"""A training step on a GPU against cuDNN's, for two layers at one utterance an update.

A step is the loss, its gradient and Adam's update. It needs torch and numba, but not ESPnet.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch

from p2a_plugin.models.brnn.network import BRNN
from p2a_plugin.models.losses import squared as loss
from p2a_plugin.models.stacked import Table, stack

PHONES, CHANNELS, STEPS, ROUNDS, SEEDS = 50, 12, 10, 5, 50


def seconds_a_step(loss: Callable[[int], torch.Tensor], model: torch.nn.Module) -> float:
    adam, rounds = torch.optim.Adam(model.parameters(), fused=True), []
    for _ in range(1 + ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for step in range(STEPS):
            adam.zero_grad()
            loss(step).backward()
            adam.step()
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - start) / STEPS)
    return statistics.median(rounds[1:])


def compare(cell: str, units: int, frames: int) -> None:
    """Utterances last from a half to one and a half times `frames`."""
    lengths = torch.linspace(frames / 2, 3 * frames / 2, STEPS).int().tolist()
    phones = [torch.randint(PHONES, (length,), device="cuda") for length in lengths]
    targets = [torch.randn(length, CHANNELS, device="cuda") for length in lengths]
    one_hot = [torch.eye(PHONES, device="cuda")[each][:, None] for each in phones]
    mm = torch.ones(CHANNELS, device="cuda")

    recurrent = getattr(torch.nn, cell.upper())(PHONES, units, 2, bidirectional=True)
    output = torch.nn.Linear(2 * units, CHANNELS)
    theirs = seconds_a_step(
        lambda n: (output(recurrent(one_hot[n])[0][:, 0]) - targets[n]).square().sum(1).mean(),
        torch.nn.ModuleList([recurrent, output]).cuda(),
    )
    one = BRNN(CHANNELS, PHONES, 0, cell, 2, units).cuda()
    alone = seconds_a_step(
        lambda n: loss(one(phones[n], [lengths[n]]), targets[n], [lengths[n]], mm).sum(), one
    )
    many = stack([BRNN(CHANNELS, PHONES, 0, cell, 2, units) for _ in range(SEEDS)]).cuda()
    table = Table.of(list(zip(phones, targets, strict=True)), 1, "cuda")
    together = seconds_a_step(
        lambda n: loss(*table.run(many, [(n + k) % STEPS for k in range(SEEDS)]), mm).sum(), many
    )
    print(
        f"2 x {units} {cell.upper()}, {frames} frames: cuDNN {1000 * theirs:.1f} ms; "
        f"one model {1000 * alone:.1f} ms, ratio {theirs / alone:.2f}; "
        f"{SEEDS} seeds {1000 * together:.1f} ms, ratio {SEEDS * theirs / together:.1f}"
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(torch.cuda.get_device_name())
    for cell in "gru", "lstm":
        for units, frames in (128, 600), (128, 200), (128, 3000), (32, 600), (224, 600):
            compare(cell, units, frames)


if __name__ == "__main__":
    main()
