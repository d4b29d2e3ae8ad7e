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
    """Each command comes with variables for its environment."""
    processes = []
    with log_file.open("ab") as log, ExitStack() as stack:
        for command, variables in commands:
            environment = os.environ | dict(variables)
            # In a session of its own, so that only the parent reports Ctrl-C.
            processes.append(
                Popen(
                    command,
                    stdin=PIPE,
                    stdout=log,
                    stderr=STDOUT,
                    env=environment,
                    start_new_session=True,
                )
            )
            stack.callback(_stop, processes[-1])
        yield processes


def exit_with_parent() -> None:
    """For a process from `started`, or from `multiprocessing`."""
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
