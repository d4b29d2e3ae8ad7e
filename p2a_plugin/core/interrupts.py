"""Ctrl-C that stops the program wherever it lands.

Python raises it once, in whatever code is running. A finalizer, a fork hook or a library's bare
`except` then swallows it, and the run goes on. A compiled module may turn it into another error.
"""

import os
import signal
import sys
from collections.abc import Callable

_REPEAT_SECONDS = 0.05


def run_until_interrupted(work: Callable[[], object]) -> None:
    """Run `work` in the main thread. After Ctrl-C, it always ends in KeyboardInterrupt."""
    # A shell starts a background job with Ctrl-C ignored.
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        work()
        return
    owner, report, pressed = os.getpid(), sys.unraisablehook, False

    def press(*_: object) -> None:
        nonlocal pressed
        # A forked helper gets Ctrl-C too, and leaves it to its parent.
        if os.getpid() == owner:
            pressed = True
            signal.signal(signal.SIGALRM, _repeat)
            signal.setitimer(signal.ITIMER_REAL, _REPEAT_SECONDS, _REPEAT_SECONDS)
            raise KeyboardInterrupt

    try:
        # Objects that Ctrl-C left half built fail in their finalizers, too.
        sys.unraisablehook = lambda failure: None if pressed else report(failure)
        signal.signal(signal.SIGINT, press)
        work()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt
        sys.unraisablehook = report


def _repeat(*_: object) -> None:
    """Raise the interrupt again, unless the first one got through and is being handled."""
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    if not error:
        raise KeyboardInterrupt
