#!/usr/bin/env bash
set -euo pipefail

here=$(dirname "$0")
# Simulated speech keeps improving by a hair for 140 epochs. A named config trains in full.
exec "${here}/p2a.sh" --corpus demo --corpus_dir "${here}/corpus" --default_epochs 50 "$@"
