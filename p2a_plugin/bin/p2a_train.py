"""Collect statistics or train, with ESPnet's own options."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from p2a_plugin.core.files import read_yaml
from p2a_plugin.core.ownership import require_replaceable
from p2a_plugin.pipeline.release_1 import adopt_files
from p2a_plugin.task.p2a_task import P2ATask


def get_parser() -> argparse.ArgumentParser:
    return P2ATask.get_parser()


def main(cmd: Sequence[str] | None = None) -> None:
    args = get_parser().parse_args(cmd)
    if args.output_dir and (saved := Path(args.output_dir, "config.yaml")).exists():
        # ESPnet writes this file in place, and only its own has this key.
        if "required" not in read_yaml(saved):
            require_replaceable(saved)
        adopt_files(saved.parent, "history.json")
    P2ATask.main(args)


if __name__ == "__main__":
    main()
