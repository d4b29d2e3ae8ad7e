"""The GPU's loops against the plain form: on a GPU, or else in Triton's interpreter."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from p2a_plugin.models.brnn.kernels import compiled
from p2a_plugin.models.brnn.kernels.cells import CELLS
from p2a_plugin.models.brnn.kernels.plain import recur_plain

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SIZES = [(5, [4, 1, 3]), (6, [3, 0, 1, 2]), (130, [2, 1])]
if DEVICE == "cuda":
    SIZES += [(units, [600, 1, 77]) for units in (32, 100, 128, 224)]


@pytest.mark.skipif(not find_spec("triton"), reason="torch brings Triton only on Linux")
def test_states_and_gradients_match_the_plain_form():
    # Triton decides on its interpreter as it loads, which other tests may have caused already.
    interpret = {"TRITON_INTERPRET": str(int(DEVICE == "cpu"))}
    command = [sys.executable, "-m", "tests.models.test_triton"]
    done = subprocess.run(
        command,
        cwd=Path(__file__).parents[2],
        env=os.environ | interpret,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def compare(cell, units, lengths):
    torch.manual_seed(0)
    shapes = [(sum(lengths), 2, sum(cell.gates_per_matrix) * units)]
    shapes += [(2, units, gates * units) for gates in cell.gates_per_matrix]
    inputs = [torch.randn(shape) / (units**0.5 if n else 1) for n, shape in enumerate(shapes)]
    d_out, results = torch.randn(sum(lengths), 2, units), []
    for recur, place in (compiled.recur_compiled, (DEVICE,)), (recur_plain, (torch.float64,)):
        projected, *weights = leaves = [each.clone().to(*place).requires_grad_() for each in inputs]
        out = recur(cell, projected.clone(), weights, lengths)
        results.append([out, *torch.autograd.grad(out, leaves, d_out.to(*place))])
    for ours, exact in zip(*results, strict=True):
        assert (ours.cpu() - exact).norm() < 1e-5 * exact.norm(), (cell.name, units)


if __name__ == "__main__":
    compiled._run_numba = compiled._run_triton
    for cell in CELLS.values():
        for size in SIZES:
            compare(cell, *size)
