"""`python -m p2a_plugin` is the `p2a` command."""

from p2a_plugin.bin.cli import run

if __name__ == "__main__":
    run()
