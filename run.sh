#!/usr/bin/env bash
# Picks a corpus and runs its recipe, egs2/<corpus>/p2a1/run.sh. See --help.
set -euo pipefail

root=$(dirname "$0")
corpus="" has_folder=false wants_help=false previous=""
for word in "$@"; do
    [[ ${previous} == --corpus ]] && corpus=${word}
    case ${word} in
    --corpus=*) corpus=${word#*=} ;;
    --corpus[-_]dir | --corpus[-_]dir=*) has_folder=true ;;
    -h | --help) wants_help=true ;;
    esac
    previous=${word}
done

if [[ -z ${corpus} ]]; then
    # shellcheck source=egs2/TEMPLATE/p2a1/db.sh
    . "${root}/egs2/mngu0/p2a1/db.sh"
    if ${has_folder} || ${wants_help}; then
        corpus=folder
    elif [[ -n ${MNGU0} ]]; then
        corpus=mngu0
        echo "No corpus is named and MNGU0 is set: using the mngu0 recipe." >&2
        set -- --corpus_named false "$@"
    else
        corpus=demo
        echo "No corpus is named and MNGU0 is unset: using the demo recipe, whose corpus is simulated." >&2
        set -- --corpus_named false "$@"
    fi
fi

if [[ ! -x ${root}/egs2/${corpus}/p2a1/run.sh ]]; then
    echo "Error: no recipe for --corpus ${corpus}. There are:" \
        "$(cd "${root}/egs2" && for recipe in */p2a1/run.sh; do printf '%s ' "${recipe%%/*}"; done)" >&2
    exit 2
fi
exec "${root}/egs2/${corpus}/p2a1/run.sh" "$@"
