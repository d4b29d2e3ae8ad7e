#!/usr/bin/env bash
set -euo pipefail

exec "$(dirname "$0")/p2a.sh" --corpus open_english "$@"
