#!/usr/bin/env bash
set -euo pipefail

here=$(dirname "$0")
exec "${here}/p2a.sh" --corpus demo --corpus_dir "${here}/corpus" "$@"
