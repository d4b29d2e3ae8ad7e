import subprocess
import sys

import pytest

from tests.workspace import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="the full disk needs Linux's prlimit")
def test_interrupted_runs_end_with_the_scores_of_an_unbroken_one():
    command = [sys.executable, "-m", "tests.faults", "2"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.count("runs stopped") == 3
