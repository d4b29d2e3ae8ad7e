# shellcheck shell=bash
# Where the corpora are. Put a path after the `:-`, or set the variable in the environment.

# The folder that holds mngu0's packages, zipped or not.
MNGU0=${MNGU0:-}

# The folder that holds HPRC's .mat files or zips.
HPRC=${HPRC:-}

# The folder that holds MOCHA-TIMIT, or that it is downloaded to. Default: downloads/ in its recipe.
MOCHA_TIMIT=${MOCHA_TIMIT:-}
