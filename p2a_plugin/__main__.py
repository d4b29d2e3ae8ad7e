"""`python -m p2a_plugin` is the `p2a` command."""

import sys

from p2a_plugin.bin.cli import main

if __name__ == "__main__":
    sys.exit(main())
