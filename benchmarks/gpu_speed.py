#!/usr/bin/env python3
"""A training step on a GPU against cuDNN's, for two layers at one utterance an update.

A step is the loss, its gradient and Adam's update. It needs torch and numba, but not ESPnet.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch

from p2a_plugin.models.brnn import BRNN

PHONES, CHANNELS, STEPS, ROUNDS = 50, 12, 10, 5


def seconds_a_step(loss: Callable[[], torch.Tensor], model: torch.nn.Module) -> float:
    adam, rounds = torch.optim.Adam(model.parameters(), fused=True), []
    for _ in range(1 + ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(STEPS):
            adam.zero_grad()
            loss().backward()
            adam.step()
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - start) / STEPS)
    return statistics.median(rounds[1:])


def compare(cell: str, units: int, frames: int) -> None:
    phones = torch.randint(PHONES, (frames,), device="cuda")
    one_hot = torch.eye(PHONES, device="cuda")[phones][:, None]
    target = torch.randn(frames, CHANNELS, device="cuda")
    ours = BRNN(CHANNELS, PHONES, 0, cell, 2, units).cuda()
    recurrent = getattr(torch.nn, cell.upper())(PHONES, units, 2, bidirectional=True)
    output = torch.nn.Linear(2 * units, CHANNELS)
    theirs = torch.nn.ModuleList([recurrent, output]).cuda()
    our_time = seconds_a_step(lambda: ours.loss(phones, target, [frames]), ours)
    their_time = seconds_a_step(
        lambda: (output(recurrent(one_hot)[0][:, 0]) - target).square().sum(1).mean(), theirs
    )
    print(
        f"2 x {units} {cell.upper()}, {frames} frames: {1000 * our_time:.1f} ms, "
        f"cuDNN {1000 * their_time:.1f} ms, ratio {their_time / our_time:.2f}"
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(torch.cuda.get_device_name())
    for cell in "gru", "lstm":
        for units, frames in (128, 200), (128, 600), (128, 3000), (32, 600), (224, 600):
            compare(cell, units, frames)


if __name__ == "__main__":
    main()
