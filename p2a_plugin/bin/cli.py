"""The `p2a` command. Each subcommand imports what it needs only when it runs."""

import argparse
import gc
import importlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence

from p2a_plugin import __version__
from p2a_plugin.core.errors import UserError, describe
from p2a_plugin.core.interrupts import run_until_interrupted

_INTERRUPTED = 128 + signal.SIGINT
_COMMANDS = {
    "predict": "positions in mm from label files or audio",
    "say": "positions in mm from English text",
    "animate": "a trajectory as a moving side view of the mouth",
    "score": "any system's trajectories against recordings",
    "export": "a BRNN as ONNX",
    "run": "a recipe, as run.sh runs it: prepare, train, score and pack",
    "stage": "some of a recipe's stages, by name",
    "study": "a grid of trainings, on prepared data",
    "train": "ESPnet's own command line for the task, with --print_config",
}


class _Terminal(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def log_to_terminal() -> None:
    log, handler = logging.getLogger("p2a_plugin"), logging.StreamHandler()
    handler.setFormatter(_Terminal())
    log.handlers = [handler]
    log.setLevel(logging.INFO)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="p2a",
        description="Predict how the tongue, lips and jaw move in speech.",
        epilog="commands:\n" + "\n".join(f"  {name:9}{text}" for name, text in _COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"p2a {__version__}")
    parser.add_argument("command", choices=_COMMANDS)
    parser.add_argument("options", nargs="...", default=[], help="see `p2a COMMAND --help`")
    args = parser.parse_args(argv)
    # A terminal that cannot show a phone must not cost the user the table around it.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log_to_terminal()
    module = f"p2a_plugin.bin.p2a_{args.command}"
    try:
        run_until_interrupted(lambda: importlib.import_module(module).main(args.options))
    except (UserError, OSError) as error:
        print(f"Error: {describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        resumes = args.command in ("run", "stage", "study")
        message = "Stopped. The same command carries on from here." if resumes else "Stopped."
        print(message, file=sys.stderr)
        return _INTERRUPTED
    return 0


def report_thread_failure(failure: threading.ExceptHookArgs) -> None:
    """Leave out TensorBoard's failed writes. It hands them to the main thread, to report once."""
    if not type(failure.thread).__module__.startswith("tensorboard."):
        threading.__excepthook__(failure)


def run() -> None:
    """Run `main` as a whole process, and exit with its status."""
    # Imports make millions of lasting objects, and collecting among them took a quarter of a
    # prediction's time: again and again as they came, and once more at the exit.
    gc.set_threshold(1_000_000)
    # torch's idle threads spin for milliseconds, on cores that another job's threads need. This
    # makes it microseconds, and is read once, when torch is imported.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    threading.excepthook = report_thread_failure
    status = main()
    gc.freeze()
    if status == _INTERRUPTED:
        # Python then ends by the signal itself, without which a shell goes on with its loop.
        sys.excepthook = lambda *_: None
        raise KeyboardInterrupt
    sys.exit(status)
