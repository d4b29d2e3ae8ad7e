#!/usr/bin/env python3
"""Training speed through stage 6, against a bare torch loop of the same size on the same data.

Both sides train at one utterance an update, in turns, and the median round of each is reported.
Our time is all that an epoch takes: loading, validation, logging and checkpoints. Only its
training frames are counted. Start-up, which either side pays once, is left out.
"""

import argparse
import logging
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from p2a_plugin.bin import p2a_stage
from p2a_plugin.features.phones import Vocabulary
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.files import read_yaml

ROOT = Path(__file__).resolve().parents[1]
EPOCHS_A_ROUND = 3
SECONDS_A_ROUND = 5.0


class EpochClock(logging.Filter):
    """Notes when each epoch's line is logged, and silences the stages."""

    def __init__(self) -> None:
        super().__init__()
        self.ends: list[float] = []

    def filter(self, record: logging.LogRecord) -> bool:
        self.ends.append(time.perf_counter())
        return False


def stage_six_seconds_an_epoch(options: list[str], tag: str) -> float:
    clock, trainer_log = EpochClock(), logging.getLogger("p2a_plugin.task.trainer")
    trainer_log.addFilter(clock)
    limit = f"--train_args=--max_epoch {EPOCHS_A_ROUND + 1}"
    p2a_stage.main(["train", *options, "--tag", tag, limit])
    trainer_log.removeFilter(clock)
    return (clock.ends[-1] - clock.ends[0]) / (len(clock.ends) - 1)


def bare_loop(kind: type, train: DataFolder, layers: int, units: int) -> Callable[[], float]:
    """A function that trains for a few seconds and returns its frames a second."""
    vocabulary = Vocabulary.of(each.labels for each in train.utterances)
    one_hot = torch.eye(len(vocabulary.tokens))
    examples = [
        (one_hot[vocabulary.frames(each.labels)][:, None], torch.from_numpy(each.ema).nan_to_num())
        for each in train.utterances
    ]
    recurrent = kind(len(one_hot), units, layers, bidirectional=True)
    output = torch.nn.Linear(2 * units, len(train.channels))
    adam = torch.optim.Adam([*recurrent.parameters(), *output.parameters()], fused=True)

    def run() -> float:
        frames, start = 0, time.perf_counter()
        for phones, target in examples:
            adam.zero_grad()
            (output(recurrent(phones)[0][:, 0]) - target).square().sum(1).mean().backward()
            adam.step()
            frames += len(target)
            if time.perf_counter() - start > SECONDS_A_ROUND:
                break
        return frames / (time.perf_counter() - start)

    run()
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus_dir", default=str(ROOT / "egs2/demo/p2a1/corpus"))
    parser.add_argument("--train_config", default=str(ROOT / "conf/tuning/train_brnn_paper.yaml"))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    model = read_yaml(Path(args.train_config))["model_conf"]

    with tempfile.TemporaryDirectory() as scratch:
        options = ["--recipe_dir", scratch, "--corpus_dir", args.corpus_dir]
        options += ["--train_config", args.train_config]
        for stage in "prepare", "dump", "tokens", "stats":
            p2a_stage.main([stage, *options])
        train = DataFolder.read(Path(scratch, "dump/train"))
        frames = sum(len(each.ema) for each in train.utterances)
        rivals = {
            f"torch.nn.{kind.__name__}": bare_loop(kind, train, model["layers"], model["units"])
            for kind in (torch.nn.GRU, torch.nn.LSTM)
        }
        rates: dict[str, list[float]] = {name: [] for name in ("stage 6", *rivals)}
        for number in range(args.rounds):
            rates["stage 6"].append(frames / stage_six_seconds_an_epoch(options, f"round{number}"))
            for name, run in rivals.items():
                rates[name].append(run())

    ours = statistics.median(rates.pop("stage 6"))
    print(
        f"\n{model['layers']} x {model['units']} {model['cell'].upper()}, "
        f"{frames / len(train.utterances):.0f} frames an utterance, "
        f"{torch.get_num_threads()} threads\n{'stage 6':14}{ours:8,.0f} frames/s"
    )
    for name, measured in rates.items():
        theirs = statistics.median(measured)
        print(f"{name:14}{theirs:8,.0f} frames/s   ratio {ours / theirs:.1f}")


if __name__ == "__main__":
    main()
