#!/usr/bin/env python3
"""The BRNN's training step and prediction on a CPU, against torch and onnxruntime.

All networks have two layers. Rivals take turns, and each one's best round counts. torch and
onnxruntime run on one thread as well as on all, since one can be faster. A share of the peak is the
step's multiply-adds a second over those of the machine's fastest matrix product.
"""

import argparse
import time
from collections.abc import Callable, Mapping

import numpy as np
import onnxruntime
import torch

from p2a_plugin.core.onednn import product
from p2a_plugin.inference.export import to_onnx
from p2a_plugin.models.brnn.network import BRNN
from p2a_plugin.models.losses import squared
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.pipeline.hardware import using_cores
from p2a_plugin.task.trainer import keep_freed_memory

PHONES, CHANNELS, ROUNDS, SECONDS_A_ROUND = 50, 12, 8, 0.1
SIZES = [(128, 600), (128, 40), (128, 6000), (32, 600), (100, 600), (224, 600)]
GATES = {"gru": 3, "lstm": 4}
RIVAL_THREADS = sorted({1, torch.get_num_threads()})

type Work = Callable[[], object]


def seconds(rivals: Mapping[str, Work]) -> dict[str, float]:
    best = dict.fromkeys(rivals, np.inf)
    for _ in range(ROUNDS):
        for name, work in rivals.items():
            # The last rival's threads spin for a while before they sleep.
            time.sleep(0.05)
            start, count = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < SECONDS_A_ROUND or not count:
                work()
                count += 1
            best[name] = min(best[name], elapsed / count)
    return best


def adam_step(model: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> Work:
    adam = torch.optim.Adam(model.parameters(), 1e-5, fused=True)

    def step() -> None:
        adam.zero_grad()
        loss().backward()
        adam.step()

    return step


def our_step(cell: str, units: int, frames: int, batch: int = 1) -> Work:
    model, lengths = BRNN(CHANNELS, PHONES - 1, cell, 2, units, one_hot=True), [frames] * batch
    phones, target = torch.randint(PHONES, (batch * frames,)), torch.randn(batch * frames, CHANNELS)
    return adam_step(
        model, lambda: squared(model(phones, lengths), target, lengths, target[0]).mean()
    )


def torch_step(cell: str, units: int, frames: int, batch: int, threads: int) -> Work:
    recurrent = getattr(torch.nn, cell.upper())(PHONES, units, 2, bidirectional=True)
    output, target = torch.nn.Linear(2 * units, CHANNELS), torch.randn(frames, batch, CHANNELS)
    one_hot = torch.eye(PHONES)[torch.randint(PHONES, (frames, batch))]
    model = torch.nn.ModuleList([recurrent, output])
    step = adam_step(model, lambda: (output(recurrent(one_hot)[0]) - target).square().sum(2).mean())
    return using_cores(threads)(step)


def predictors(cell: str, units: int, frames: int) -> dict[str, Work]:
    """onnxruntime runs our own export of the same network."""
    tokens, channels = ([f"n{n}" for n in range(count)] for count in (PHONES, CHANNELS))
    scale = [1.0] * CHANNELS
    config: dict[str, object] = {"model_conf": {"cell": cell, "units": units}, "token_list": tokens}
    config |= {"channels": channels, "ema_mean": scale, "ema_std": scale}
    spec = ModelSpec.parse(config, "benchmark")
    network, phones = spec.build_network(None).eval(), torch.randint(PHONES, (frames,))
    exported = to_onnx(TrainedModel(spec, network)).SerializeToString()
    given = {"phones": phones.numpy(), "durations": np.ones(frames, np.int64)}

    def theirs(threads: int) -> Work:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(exported, options)
        return lambda: session.run(None, given)

    ours = torch.inference_mode()(lambda: network.predict(phones, [frames]))
    return {"ours": ours} | {f"theirs {n}": theirs(n) for n in RIVAL_THREADS}


def multiply_adds(cell: str, units: int) -> int:
    """A frame's, forward: two recurrences, the second layer's projection, and the output."""
    return 8 * GATES[cell] * units**2 + 2 * units * CHANNELS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only 128 units and 600 frames")
    sizes = SIZES[:1] if parser.parse_args().quick else SIZES
    keep_freed_memory()
    square = torch.randn(1024, 1024)
    times = seconds({"torch": lambda: square @ square, "ours": lambda: product(square, square)})
    peak = len(square) ** 3 / min(times.values())
    print(
        f"{torch.get_num_threads()} threads, matrix products peak at {2 * peak / 1e9:.0f} GFLOP/s"
    )

    def show(work: str, cell: str, units: int, frames: int, own: float, rival: float) -> None:
        share = multiply_adds(cell, units) * (1 if work == "predict" else 3) / own / peak
        size = f"{work:14}{cell:5}{units:4} units{frames:6} frames"
        print(f"{size}{1 / own:10,.0f} frames/s   ratio {rival / own:5.1f}   {share:.0%} of peak")

    for cell in GATES:
        for units, frames in sizes:
            steps = {"ours": our_step(cell, units, frames)}
            steps |= {f"theirs {n}": torch_step(cell, units, frames, 1, n) for n in RIVAL_THREADS}
            for work, rivals in ("train", steps), ("predict", predictors(cell, units, frames)):
                own, *others = seconds(rivals).values()
                show(work, cell, units, frames, own / frames, min(others) / frames)

    batches = {f"ours {n}": our_step("gru", 128, 600, n) for n in (1, 4, 8, 16)}
    batches |= {
        f"{cell} {n} on {threads} thread(s)": torch_step(cell, 128, 600, n, threads)
        for cell in GATES
        for n in (8, 32, 64)
        for threads in RIVAL_THREADS
    }
    each = {name: own / 600 / int(name.split()[1]) for name, own in seconds(batches).items()}
    ours, theirs = (
        min((name for name in each if name.startswith("ours") == side), key=each.__getitem__)
        for side in (True, False)
    )
    show("best batch", "gru", 128, 600, each[ours], each[theirs])
    print(f"The best batches: {ours}, and torch's {theirs}.")


if __name__ == "__main__":
    main()
