#!/usr/bin/env bash
set -euo pipefail

here=$(dirname "$0")
# Simulated speech keeps improving by a hair for a long time. A named config trains in full.
exec "${here}/p2a.sh" --corpus demo --corpus_dir "${here}/corpus" --default_epochs 50 "$@"
