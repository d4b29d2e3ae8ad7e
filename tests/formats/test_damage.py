import subprocess
import sys

from tests.workspace import ROOT


def test_every_parser_survives_damage_within_a_gigabyte_and_two_minutes(tmp_path):
    command = [sys.executable, "-m", "tests.formats.fuzz", tmp_path, "500"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
