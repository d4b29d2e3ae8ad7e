#!/usr/bin/env python3
"""Stage 6 with the paper's GRU on a corpus, against bare training steps of torch.nn.GRU.

Stage 6's time is all of it but the imports: set-up, ESPnet's epochs, validation and checkpoints.
torch's network runs on one thread and on all, and the faster counts. The two take turns.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # as the p2a command sets it

import torch

from p2a_plugin.bin import p2a_stage
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.phonetics.timed_phones import Vocabulary
from p2a_plugin.pipeline.hardware import using_cores

EPOCHS, ROUNDS, BARE_UTTERANCES = 10, 3, 6


def torch_frames_a_second(train: DataFolder, threads: int) -> float:
    vocabulary = Vocabulary.of(utterance.labels for utterance in train.utterances)
    recurrent = torch.nn.GRU(len(vocabulary.tokens), 128, 2, bidirectional=True)
    output, one_hot = torch.nn.Linear(256, len(train.channels)), torch.eye(len(vocabulary.tokens))
    adam = torch.optim.Adam([*recurrent.parameters(), *output.parameters()], fused=True)
    some, start = train.utterances[:BARE_UTTERANCES], time.perf_counter()
    with using_cores(threads):
        for utterance in some:
            adam.zero_grad()
            mm = output(recurrent(one_hot[vocabulary.frames(utterance.labels)])[0])
            (mm - torch.from_numpy(utterance.ema).nan_to_num()).square().sum(1).mean().backward()
            adam.step()
    return sum(len(utterance.ema) for utterance in some) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus_dir", required=True)
    with tempfile.TemporaryDirectory() as home:
        options = [f"--recipe_dir={home}", f"--corpus_dir={parser.parse_args().corpus_dir}"]
        options.append("--train_config=train_brnn_paper")
        stages = "prepare dump tokens stats train".split()
        p2a_stage.main([*stages, *options, "--train_args=--max_epoch 1"])  # compiles
        train = DataFolder.read(Path(home, "dump/train"))
        frames = EPOCHS * sum(len(utterance.ema) for utterance in train.utterances)
        for number in range(ROUNDS):
            start, limit = time.perf_counter(), f"--train_args=--max_epoch {EPOCHS}"
            p2a_stage.main(["train", *options, limit, f"--tag=round{number}"])
            ours = frames / (time.perf_counter() - start)
            theirs = max(torch_frames_a_second(train, n) for n in {1, torch.get_num_threads()})
            print(f"Stage 6 {ours:,.0f} frames/s, torch {theirs:,.0f}: ratio {ours / theirs:.1f}")


if __name__ == "__main__":
    main()
