#!/usr/bin/env bash
# Writes both locks from pyproject.toml. Pins stay unless an option moves them.
# Usage: local/make_locks.sh [--upgrade | --upgrade-package NAME]
set -euo pipefail

cd "$(dirname "$0")/.."
uv=${UV:-.venv/bin/uv}
both=$(mktemp)
trap 'rm -f "${both}"' EXIT
compile=("${uv}" pip compile pyproject.toml --quiet --universal --python-version 3.12
    --no-header --no-annotate --extra lsf --group setup)

cat requirements.lock requirements-dev.lock >"${both}"
"${compile[@]}" --extra dev --output-file "${both}" "$@"
"${compile[@]}" --constraint "${both}" --output-file requirements.lock
# The second lock holds only what the first lacks.
awk -F == 'NR == FNR { locked[$1]; next } !($1 in locked)' requirements.lock "${both}" \
    >requirements-dev.lock
