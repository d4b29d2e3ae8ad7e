#!/usr/bin/env bash
set -euo pipefail

here=$(dirname "$0")
# shellcheck source=egs2/TEMPLATE/p2a1/db.sh
. "${here}/db.sh"
exec "${here}/p2a.sh" --corpus hprc --corpus_dir "${HPRC}" "$@"
