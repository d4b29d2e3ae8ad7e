#!/usr/bin/env bash
# Stage 1. It gets the recipe's options and $python. Put any preparation of your own here.
set -euo pipefail

exec "${python:-python3}" -P -m p2a_plugin stage prepare "$@"
