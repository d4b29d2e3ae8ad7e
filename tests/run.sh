#!/usr/bin/env bash
# Sets up as run.sh does, adds the test tools, and runs the tests.
# Usage: tests/run.sh [--python PYTHON] [pytest options]
set -euo pipefail

root=$(dirname "$0")/..
python=""
if [[ ${1:-} == --python ]]; then
    python=$2
    shift 2
fi
# shellcheck source=egs2/TEMPLATE/p2a1/path.sh
. "${root}/egs2/TEMPLATE/p2a1/path.sh"
use_python "${python}" --dev
[[ ${python} != */* || ${python} == /* ]] || python=${PWD}/${python}
cd "${root}"
if ! "${python}" -c "import pytest, xdist" 2>/dev/null; then
    echo "Error: ${python} lacks the test tools: ${python} -m pip install '.[dev,lsf]'" >&2
    exit 1
fi
# One process a core, whose threads would otherwise fight the others'.
OMP_NUM_THREADS=1 exec "${python}" -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
