# shellcheck shell=bash
# Where the corpora are. Put a path after the `:-`, or set the variable in the environment.

# The folder that holds mngu0's unpacked packages.
MNGU0=${MNGU0:-}
