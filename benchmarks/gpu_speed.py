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

PHONES, CHANNELS, STEPS, ROUNDS = 50, 12, 10, 5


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
    """Print both times, on utterances from a half to one and a half times `frames` long."""
    lengths = torch.linspace(frames / 2, 3 * frames / 2, STEPS).int().tolist()
    phones = [torch.randint(PHONES, (length,), device="cuda") for length in lengths]
    targets = [torch.randn(length, CHANNELS, device="cuda") for length in lengths]
    one_hot = [torch.eye(PHONES, device="cuda")[tokens][:, None] for tokens in phones]
    mm = torch.ones(CHANNELS, device="cuda")

    recurrent = getattr(torch.nn, cell.upper())(PHONES, units, 2, bidirectional=True)
    output = torch.nn.Linear(2 * units, CHANNELS)
    theirs = seconds_a_step(
        lambda step: (
            (output(recurrent(one_hot[step])[0][:, 0]) - targets[step]).square().sum(1).mean()
        ),
        torch.nn.ModuleList([recurrent, output]).cuda(),
    )
    brnn = BRNN(CHANNELS, PHONES - 1, cell, 2, units, one_hot=True).cuda()
    ours = seconds_a_step(
        lambda step: loss(
            brnn(phones[step], [lengths[step]]), targets[step], [lengths[step]], mm
        ).sum(),
        brnn,
    )
    print(
        f"2 x {units} {cell.upper()}, {frames} frames: cuDNN {1000 * theirs:.1f} ms; "
        f"ours {1000 * ours:.1f} ms, ratio {theirs / ours:.2f}"
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(torch.cuda.get_device_name())
    for cell in "gru", "lstm":
        for units, frames in (128, 600), (128, 200), (128, 3000), (32, 600), (64, 600), (224, 600):
            compare(cell, units, frames)


if __name__ == "__main__":
    main()
