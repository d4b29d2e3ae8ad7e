"""A pool of forked workers, after the parent has predicted on several threads."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from p2a_plugin import Articulator
from p2a_plugin.inputs.frontends.encoder import Encoder

ROOT = Path(__file__).parents[2]
UTTERANCE = [ROOT / f"egs2/demo/p2a1/corpus/demo_010.{kind}" for kind in ("TextGrid", "flac")]
MODELS = {}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_children_give_the_parents_values(encoders):
    threads = dict.fromkeys(["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"], "2")
    command = [sys.executable, "-m", "tests.inference.test_fork", encoders / "whisper"]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | threads, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def predict(name):
    model = MODELS[name]
    if isinstance(model, Encoder):
        return model.features(np.sin(np.arange(48000) / 9), slice(0, 600))
    return model(*UTTERANCE).mm


if __name__ == "__main__":
    torch.set_num_threads(2)
    MODELS["encoder"] = Encoder(sys.argv[1], (2,)).pinned()
    for name in "brnn_default", "brnn_fused", "tmdn":
        MODELS[name] = Articulator.from_pretrained(ROOT / f"tests/packed_v1/{name}.zip")
    expected = [predict(name) for name in MODELS]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        actual = pool.map_async(predict, MODELS).get(timeout=60)
        # A model may also reach a child as an argument.
        sent = pool.apply_async(MODELS["brnn_default"], UTTERANCE).get(timeout=60)
    for childs, parents in zip([*actual, sent.mm], [*expected, expected[1]], strict=True):
        np.testing.assert_allclose(childs, parents, atol=1e-4)
    assert torch.get_num_threads() == 2
