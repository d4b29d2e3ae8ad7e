#!/usr/bin/env bash
# Finds an environment and calls `p2a run`, with what db.sh and cmd.sh set.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
# A recipe from setup.sh carries the toolkit, and the project's own recipes lie within it.
toolkit=${here}/toolkit
[[ -d ${toolkit} ]] || toolkit=$(dirname "$(realpath "$0")")/../../..
python="" options=()
while (($#)); do
    case $1 in
    -h | --help) exec cat "${toolkit}/p2a_plugin/pipeline/usage.txt" ;;
    --python=*) python=${1#*=} ;;
    --python) python=${2:?"--python needs a value."} && shift ;;
    --*=*) options+=("$1") ;;
    *) options+=("${@:1:2}") && { (($# < 2)) || shift; } ;;
    esac
    shift
done

# shellcheck source=egs2/TEMPLATE/p2a1/path.sh
. "${here}/path.sh"
# shellcheck source=egs2/TEMPLATE/p2a1/cmd.sh
. "${here}/cmd.sh"
set -a
# shellcheck source=egs2/TEMPLATE/p2a1/db.sh
. "${here}/db.sh"
set +a
use_python "${python}"

quoted() { (($# == 0)) || printf '%q ' "$@"; }
data_script=${here}/local/data.sh
[[ -x ${data_script} ]] || data_script=${toolkit}/local/data.sh
[[ ${options[0]:-} == --recipes ]] || options=("--recipe_dir=${here}" ${options[@]+"${options[@]}"})
# The long spelling lets the bash of macOS expand an empty array.
exec "${python}" -P -m p2a_plugin run "--data_script=${data_script}" \
    "--train_cmd=$(quoted ${train_cmd[@]+"${train_cmd[@]}"})" \
    "--decode_cmd=$(quoted ${decode_cmd[@]+"${decode_cmd[@]}"})" "${options[@]}"
