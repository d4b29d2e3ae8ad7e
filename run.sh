#!/usr/bin/env bash
# Runs the recipe of any corpus, in egs2/<corpus>/p2a1. See --help.
set -euo pipefail

root=$(dirname "$0")
exec "${root}/egs2/TEMPLATE/p2a1/p2a.sh" --recipes "${root}/egs2" "$@"
