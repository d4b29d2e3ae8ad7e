import signal
import subprocess
import sys
import textwrap

import pytest

from tests.workspace import ROOT

# The real command line, around a subcommand that presses Ctrl-C at a chosen place.
PROGRAM = """
import os, signal, sys, time
from p2a_plugin.bin import cli
from p2a_plugin.bin import p2a_export

def press():
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.01)

def main(options):
{body}

signal.signal(signal.SIGINT, signal.{handler})
p2a_export.main, sys.argv[1:] = main, ["export"]
cli.run()
"""
SWALLOWED = {
    "finalizer": "type('Garbage', (), {'__del__': lambda self: press()})()",
    "fork hook": "os.register_at_fork(after_in_parent=press)\nos.fork() or os._exit(0)",
    "bare except": "try: press()\nexcept: pass",
    "another error": "try: press()\nexcept: pass\nraise ImportError('initialization failed')",
}


def run(body, handler="default_int_handler"):
    program = PROGRAM.format(body=textwrap.indent(body, "    "), handler=handler)
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def stopped(printed=""):
    """Only a command that ends by the signal ends the shell loop around it."""
    return -signal.SIGINT, printed, "Stopped.\n"


@pytest.mark.parametrize("place", SWALLOWED)
def test_a_swallowed_ctrl_c_still_stops_the_command(place):
    assert run(SWALLOWED[place] + "\ntime.sleep(10)\nprint('went on')") == stopped()


def test_clean_up_runs_to_its_end():
    body = """
try:
    press()
finally:
    try:
        raise TimeoutError
    except TimeoutError:
        time.sleep(0.3)
    print('clean')"""
    assert run(body) == stopped("clean\n")


def test_a_second_ctrl_c_ends_the_clean_up():
    assert run("try: press()\nfinally: press(); print('clean')") == stopped()


def test_a_forked_helper_leaves_ctrl_c_to_its_parent():
    body = "if not os.fork():\n    press()\n    os._exit(7)\nprint(os.wait()[1] >> 8)"
    assert run(body) == (0, "7\n", "")


def test_a_background_job_ignores_ctrl_c():
    assert run("press()\nprint('went on')", "SIG_IGN") == (0, "went on\n", "")


def test_without_ctrl_c_a_failing_finalizer_is_reported():
    status, _, errors = run("type('Garbage', (), {'__del__': lambda self: 1 / 0})()")
    assert status == 0 and "ZeroDivisionError" in errors
