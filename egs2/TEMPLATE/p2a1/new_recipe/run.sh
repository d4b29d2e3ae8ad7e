#!/usr/bin/env bash
set -euo pipefail

here=$(dirname "$0")
exec "${here}/p2a.sh" --corpus folder --corpus_dir "${here}/corpus" "$@"
