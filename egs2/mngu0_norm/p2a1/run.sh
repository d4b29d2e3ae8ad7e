#!/usr/bin/env bash
set -euo pipefail

here=$(dirname "$0")
# shellcheck source=egs2/TEMPLATE/p2a1/db.sh
. "${here}/db.sh"
exec "${here}/p2a.sh" --corpus mngu0_norm --corpus_dir "${MNGU0}" \
    --default_config conf/tuning/train_tmdn.yaml "$@"
