# shellcheck shell=bash
# Where the corpora are. Put a path after the `:-`, or set the variable in the environment.

# The folder that holds mngu0's packages, zipped or not.
MNGU0=${MNGU0:-}

# The folder that holds HPRC's .mat files or zips.
HPRC=${HPRC:-}

# The folder that holds MOCHA-TIMIT, or that it is downloaded to. Default: downloads/ in its recipe.
MOCHA_TIMIT=${MOCHA_TIMIT:-}

# The same for these three. Default: a folder below downloads/ in the corpus's own recipe.
SPIRE_EMA=${SPIRE_EMA:-}
USC_TIMIT=${USC_TIMIT:-}
PB2007=${PB2007:-}

# The folder that holds the X-ray microbeam database's speakers, such as JW11.
XRMB=${XRMB:-}
