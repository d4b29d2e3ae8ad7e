import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names an x86 processor")
def test_the_loops_hold_without_avx512_and_with_nowhere_to_keep_them(tmp_path):
    """Files stand where numba would make its folders, since root may write anywhere."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "p2a_plugin", tmp_path / "p2a_plugin", ignore=ignored)
    for blocked in tmp_path / "p2a_plugin/models/brnn/kernels/__pycache__", tmp_path / "home":
        blocked.touch()
    shutil.copy(ROOT / "tests/models/test_linear.py", tmp_path)
    program = """
import torch, test_linear as tests
from p2a_plugin.models.tmdn import generation
from p2a_plugin.models.brnn.kernels import vectors
from p2a_plugin.models.brnn.kernels.plain import recur_plain

assert vectors.FLOATS == 8
tests.test_no_vector_reaches_past_an_array(13)
for cell in tests.CELLS.values():
    layer, x = tests.FrameLinear(9, 2 * 37 * sum(cell.gates_per_matrix)), torch.randn(16, 9)
    weights = [(torch.randn(2, 37, n * 37) / 6).requires_grad_() for n in cell.gates_per_matrix]
    results, plain = [], x @ layer.weight.T + layer.bias
    for form, gates in (tests.recur_compiled, layer(x)), (recur_plain, plain):
        out = form(cell, gates.view(16, 2, -1), weights, [7, 1, 5, 3])
        results.append([out, *torch.autograd.grad(out.sin().sum(), [layer.weight, *weights])])
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-4)
"""
    variables = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    variables |= dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home")
    )
    command = [sys.executable, "-c", program]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.rglob("*.nbi"))
