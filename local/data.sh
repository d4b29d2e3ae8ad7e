#!/usr/bin/env bash
# Stage 1. It gets the recipe's options and then --local_data_opts, and $python from p2a.sh.
set -euo pipefail

exec "${python:-python3}" -P -m p2a_plugin stage prepare "$@"
