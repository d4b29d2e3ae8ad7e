"""Helper processes, here or through a cluster's launcher, that never outlive their parent.

Each has a pipe as its standard input, which closes however the parent ends.
"""

import multiprocessing
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import wait
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen, TimeoutExpired

_GRACE_SECONDS = 2


@contextmanager
def started(
    commands: Sequence[tuple[Sequence[str], Mapping[str, str]]], log_file: Path
) -> Iterator[list[Popen[bytes]]]:
    """Start each command with its environment variables, and stop them all on leaving."""
    processes = []
    with log_file.open("ab") as log, ExitStack() as stack:
        for command, variables in commands:
            env = os.environ | dict(variables)
            # In a session of its own, so that only the parent reports Ctrl-C.
            process = Popen(
                command, stdin=PIPE, stdout=log, stderr=STDOUT, env=env, start_new_session=True
            )
            processes.append(process)
            stack.callback(_stop, process)
        yield processes


def exit_with_parent() -> None:
    """End this process, from `started` or `multiprocessing`, as soon as its parent ends."""
    parent = multiprocessing.parent_process()

    def watch() -> None:
        wait([parent.sentinel if parent else 0])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _stop(process: Popen[bytes]) -> None:
    try:
        process.communicate(timeout=_GRACE_SECONDS)
    except TimeoutExpired:
        # A job that still waits in a queue reads no input.
        process.terminate()
        process.wait()
