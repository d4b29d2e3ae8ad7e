#!/usr/bin/env python3
"""Seconds and peak memory of every stage and command, on generated noise in mngu0's format.

Each is a process of its own, start-up included. The model is the paper's GRU, for one epoch.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from p2a_plugin.bin import p2a_stage
from p2a_plugin.core.files import read_json
from p2a_plugin.core.records import FRAME_RATE
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.writers import write_est
from p2a_plugin.models.brnn.network import BRNN
from p2a_plugin.models.losses import squared
from p2a_plugin.phonetics.timed_phones import Vocabulary
from p2a_plugin.task.trainer import keep_freed_memory

ROOT = Path(__file__).resolve().parents[1]
PHONES = (
    "aI aU b d dZ f g h i j k l m n p s t tS u v w z a D N A Q OI O @ @U E eI I r S U V".split()
)
COILS = "T3 T2 T1 ref jaw nose head_left head_right upperlip lowerlip".split()
CHANNELS = [f"{c}_{v}" for c in COILS for v in "px py pz ox oy oz rms newflag".split()]
CHANNELS += [f"head_rig_{v}" for v in "tx ty tz rz ry rx".split()] + ["taxdist"]
# In a mouth's order, which stage 1 checks.
REST_CM = -np.arange(len(CHANNELS)) / 20 - 3 * (np.array(CHANNELS) == "jaw_pz")
STAGES = list(p2a_stage.STAGES)[:9]
UTTERANCES_AN_HOUR, BARE_UTTERANCES, A_BATCH, ROUNDS = 1263, 1000, 12, 3
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_labels(path: Path, ends: np.ndarray, random: np.random.Generator) -> None:
    phones = ["#", *random.choice(PHONES, len(ends) - 2), "#"]
    lines = (f"{end:.3f} 26 {phone}\n" for end, phone in zip(ends, phones, strict=True))
    path.write_text("#\n" + "".join(lines))


def write_corpus(root: Path, hours: int) -> None:
    random = np.random.default_rng(0)
    names = [f"mngu0_s1_{number:05d}" for number in range(UTTERANCES_AN_HOUR * hours)]
    for name in names:
        ends = random.uniform(0.04, 0.12, random.integers(15, 56)).cumsum()
        cm = 0.3 * random.standard_normal((int(ends[-1] * FRAME_RATE), len(CHANNELS)), np.float32)
        write_est(root / f"{name}.ema", CHANNELS, cm + REST_CM)
        write_labels(root / f"{name}.lab", ends, random)
    held = len(names) // 20
    lists = {"validation": names[:held], "test": names[held : 2 * held], "train": names[2 * held :]}
    for name, members in lists.items():
        (root / f"{name}files.txt").write_text("\n".join(members))


def timed(title: str, *words: object) -> float:
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, kilobytes = map(float, done.stdout.split()[-2:])
    print(f"{title:44}{seconds:8.2f} s{kilobytes / 2**20:6.2f} GB", flush=True)
    return seconds


def bare_seconds(train: DataFolder) -> tuple[float, float]:
    """What the training steps of an epoch take with nothing around them, and predicting the set."""
    vocabulary = Vocabulary.of(each.labels for each in train.utterances)
    some = train.utterances[:BARE_UTTERANCES]
    phones = [torch.from_numpy(vocabulary.frames(each.labels)) for each in some]
    model = BRNN(len(train.channels), len(vocabulary.tokens) - 1, one_hot=True)
    adam = torch.optim.Adam(model.parameters(), fused=True)
    keep_freed_memory()
    model(phones[0], [len(phones[0])]).sum().backward()
    start = time.perf_counter()
    for inputs, each in zip(phones, some, strict=True):
        target, lengths = torch.from_numpy(each.ema), [len(inputs)]
        adam.zero_grad()
        squared(model(inputs, lengths), target, lengths, target[0]).mean().backward()
        adam.step()
    middle = time.perf_counter()
    with torch.inference_mode():
        for first in range(0, len(phones), A_BATCH):
            batch = phones[first : first + A_BATCH]
            model.predict(torch.cat(batch), [len(each) for each in batch])
    scale = sum(len(each.ema) for each in train.utterances) / sum(map(len, phones))
    return scale * (middle - start), scale * (time.perf_counter() - middle)


def compare(home: Path, options: list[object], preparing: float) -> None:
    """Stages 6 and 7 take turns with the bare work, and each one's best round counts."""
    train, rounds = DataFolder.read(home / "dump/train"), []
    for epoch in range(2, 2 + ROUNDS):
        own = [*map(str, options), f"--train_args=--max_epoch {epoch}", "--test_sets", "train"]
        timed(f"stage 6, epoch {epoch}", "-m", "p2a_plugin", "stage", "train", *own)
        title = f"stage 7 on {len(train.utterances)} utterances"
        alone = timed(title, "-m", "p2a_plugin", "stage", "infer", *own)
        bare, start = bare_seconds(train), time.perf_counter()
        p2a_stage.main(["infer", *own])
        loaded = time.perf_counter() - start
        rounds.append([read_json(home / "exp/t/history.json")[-1]["seconds"], alone, loaded, *bare])
    whole, alone, loaded, steps, predicting = np.min(rounds, 0)
    print(f"An epoch takes {whole:.1f} s. Its speed against the bare steps': {steps / whole:.2f}")
    print(f"Stage 7's speed against bare prediction's: {predicting / alone:.2f}")
    print(f"The same with torch loaded, as after stage 6: {predicting / loaded:.2f}")
    print(f"Stages 1 to 5, in epochs: {preparing / whole:.2f}")


def measure(home: Path, hours: int) -> None:
    (corpus := home / "corpus").mkdir()
    write_corpus(corpus, hours)
    os.sync()  # or stage 1 shares the disk with the writing of its corpus
    p2a = "-m", "p2a_plugin"
    options: list[object] = ["--recipe_dir", home, "--corpus", "mngu0", "--corpus_dir", corpus]
    options += ["--train_config", ROOT / "conf/tuning/train_brnn_paper.yaml", "--tag", "t"]
    options += ["--inference_config", ROOT / "conf/decode.yaml"]
    stage = *p2a, "stage", *options, "--train_args=--max_epoch 1"
    stages = [timed(f"stage {n}", *stage, name) for n, name in enumerate(STAGES, 1)]
    model, out = home / "exp/t", home / "out"

    one, long = corpus / "mngu0_s1_00000.lab", home / "long.lab"
    write_labels(long, np.arange(1, 45_001) * 0.08, np.random.default_rng(0))
    importing = timed("import torch", "-c", "import torch")
    timed("p2a --help", *p2a, "--help")
    first = timed("p2a predict, one utterance", *p2a, "predict", model, one, "--out", out)
    timed("p2a predict, the corpus", *p2a, "predict", model, corpus, "--out", out)
    timed("p2a score, the training set", *p2a, "score", home / "data/train", out)
    timed("p2a predict, one file of an hour", *p2a, "predict", model, long, "--out", out)
    timed("p2a say", *p2a, "say", model, "This is a test of speed.", "--out", out)
    for suffix in ".html", ".gif":
        files = out / f"{one.stem}.csv", "--out", home / f"a{suffix}"
        timed(f"p2a animate, {suffix}", *p2a, "animate", *files, "--model", model)
    timed("p2a export", *p2a, "export", model, "--out", home / "a.onnx")
    program = "import glob, sys; from p2a_plugin import Articulator as A\n"
    program += "A.from_pretrained(sys.argv[1])(glob.glob(sys.argv[2]))"
    timed("Articulator, one utterance", "-c", program, model, one)
    timed("Articulator, the corpus", "-c", program, model, corpus / "*.lab")

    print(f"p2a predict's time against importing torch: {first / importing:.2f}")
    if hours == 1:
        compare(home, options, sum(stages[:5]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, nargs="+", default=[1, 10])
    BRNN(2, 1, one_hot=True)(
        torch.ones(1, dtype=torch.int64), [1]
    ).sum().backward()  # compiles, once
    for hours in parser.parse_args().hours:
        print(f"\n{hours} hour(s)")
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), hours)


if __name__ == "__main__":
    main()
