"""Collect statistics or train, with ESPnet's own options."""

import argparse
from collections.abc import Sequence

from p2a_plugin.task.p2a import P2ATask


def get_parser() -> argparse.ArgumentParser:
    return P2ATask.get_parser()


def main(cmd: Sequence[str] | None = None) -> None:
    P2ATask.main(cmd=cmd)


if __name__ == "__main__":
    main()
