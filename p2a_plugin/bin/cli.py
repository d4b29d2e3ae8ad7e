"""The `p2a` command. Each subcommand imports what it needs only when it runs."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from p2a_plugin import __version__
from p2a_plugin.errors import UserError

_COMMANDS = {
    "stage": "run one stage of a recipe (run.sh calls this)",
    "train": "ESPnet's own command line for the task, with --print_config",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="p2a",
        description="Predict how the tongue, lips and jaw move in speech.",
        epilog="commands:\n" + "\n".join(f"  {name}  {text}" for name, text in _COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"p2a {__version__}")
    parser.add_argument("command", choices=_COMMANDS)
    parser.add_argument("options", nargs="...", default=[], help="see `p2a COMMAND --help`")
    args = parser.parse_args(argv)
    # A terminal that cannot show a phone must not cost the user the table around it.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        importlib.import_module(f"p2a_plugin.bin.p2a_{args.command}").main(args.options)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else error
        print(f"Error: {cause}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. The same command carries on from here.", file=sys.stderr)
        return 130
    return 0
