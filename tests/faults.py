"""Interrupt the stages at random moments, run them again, and compare with an unbroken run.

    python -m tests.faults 50

Everything is imported first and each run is a fork, so that the moments fall within the work.
"""

import collections
import os
import random
import resource
import select
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

# Neither survives a fork otherwise.
os.environ |= {"OMP_NUM_THREADS": "1", "NUMBA_THREADING_LAYER": "workqueue"}

from p2a_plugin.bin import cli, p2a_stage
from tests.workspace import Workspace

STAGES = list(p2a_stage.STAGES)[:9]
FAULTS = {
    "SIGKILL": lambda pid: os.killpg(pid, signal.SIGKILL),
    "Ctrl-C": lambda pid: os.killpg(pid, signal.SIGINT),
    # From here on, no file can grow.
    "full disk": lambda pid: resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, 0)),
}


def run_stages(workspace):
    return cli.main(["stage", *STAGES, *map(str, workspace.options())])


def run(workspace, fault=None, stage=None, delay=0.0):
    """The status and the output. `fault` strikes `delay` seconds into `stage`, if that is run."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        os.setsid(), os.dup2(writing, 1), os.dup2(writing, 2)
        # A shell starts a background job with Ctrl-C ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.excepthook = cli.report_thread_failure  # as the p2a command sets it
        sys.stdout = sys.stderr = os.fdopen(writing, "w", buffering=1)
        try:
            os._exit(run_stages(workspace))
        except KeyboardInterrupt:
            os._exit(130)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    output, due, starts = b"", None, {}
    while True:
        if not select.select([reading], [], [], max(due - time.time(), 0) if due else 60)[0]:
            if not due:
                os.killpg(pid, signal.SIGKILL)
                raise TimeoutError(output.decode())
            with suppress(ProcessLookupError):
                fault(pid)
            due = None
        elif block := os.read(reading, 65536):
            output += block
            for number, name in enumerate(STAGES, 1):
                if name not in starts and f"== Stage {number}:".encode() in output:
                    starts[name] = time.time()
                    due = time.time() + delay if name == stage else due
        else:
            os.close(reading)
            ends = [*list(starts.values())[1:], time.time()]
            seconds = {name: end - starts[name] for name, end in zip(starts, ends, strict=True)}
            return os.waitpid(pid, 0)[1], output.decode(), seconds


def clear(workspace):
    for name in "data", "dump", "exp":
        shutil.rmtree(workspace.root / name, ignore_errors=True)


def outcome(workspace):
    losses = [each["valid_loss"] for each in workspace.json("history.json")]
    return workspace.json("test/scores.json"), losses, workspace.packed.stat().st_size


def main(count):
    draw = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        # With dropout, a running average, a falling rate and an early stop.
        settings = {"optim_conf": {"lr": 0.1}, "average_updates": 3, "patience": 1, "max_epoch": 30}
        workspace = Workspace(Path(scratch)).use("train.yaml", **settings)
        workspace.configure(scheduler_conf={"factor": 0.9, "patience": 0})
        assert run_stages(workspace) == 0
        expected = outcome(workspace)
        assert len(expected[1]) < 30
        clear(workspace)
        status, output, seconds = run(workspace)
        assert status == 0, output
        for name, fault in FAULTS.items():
            stopped = collections.Counter()
            while stopped.total() < count:
                clear(workspace)
                # Training has the most to lose, and is struck in every run.
                for stage in sorted(["train", draw.choice(STAGES)], key=STAGES.index):
                    status, output, reached = run(
                        workspace, fault, stage, draw.uniform(0, seconds[stage])
                    )
                    before, found, after = output.partition("Traceback")
                    assert not found, f"{name} in {stage}:\n{before[-300:]}{found}{after[:2000]}"
                    stopped[list(reached)[-1]] += bool(status)
                status, output, _ = run(workspace) if status else (0, "", None)
                assert status == 0, f"the run after {name} in {stage} failed:\n{output[-2000:]}"
                assert outcome(workspace) == expected, f"{name} in {stage} changed the results"
            print(f"{name}: {stopped.total()} runs stopped, in {dict(stopped)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
