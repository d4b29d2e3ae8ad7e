#!/usr/bin/env bash
# The stages, in order. Options that do not steer this script go on to `p2a stage`.
set -euo pipefail

usage() {
    cat <<'EOF'
Usage: ./run.sh [--option value]...        (hyphens and underscores are the same)

Stages
  1 prepare data   2 check the corpus   3 dump features   4 token list   5 collect statistics
  6 train          7 infer              8 score           9 pack

  --stage N, --stop_stage N      the first and the last stage to run
  --skip_data_prep true          skip 1 to 4        --skip_train true     skip 5 and 6
  --skip_eval true               skip 7 and 8       --skip_packing true   skip 9
Data
  --corpus NAME                  at the project's root: demo, folder, hprc, mngu0, mngu0_norm or
                                 mocha_timit; default: mngu0 if MNGU0 is set, else demo
  --corpus_dir DIR               your recordings, for --corpus folder
  --speakers 'F01 M02'           which of the corpus's speakers to use
  --exclude 'id1 id2'            utterances to leave out
  --tier NAME                    the TextGrid tier that holds the phones
  --url URL                      a mirror of MOCHA-TIMIT
  --local_data_opts '--tier T'   the last four, as ESPnet's recipes take them
  --overlay '70-85 102-112'      the ranges of utterances that stage 2 draws over each other
  --train_set, --valid_set, --test_sets    default: train, valid, 'valid test'
  --datadir, --dumpdir, --expdir           default: data, dump, exp in egs2/<corpus>/p2a1
Model
  --train_config FILE            default: conf/train.yaml; from audio: conf/tuning/train_tmdn.yaml
  --train_args '--seed 1'        overrides the config
  --tag NAME                     the experiment's folder; default: from the two above
  --inference_config FILE        default: conf/decode.yaml
  --inference_model FILE         default: valid.loss.best.pth
  --download_model ZIP           score a packed model, without training
Machine
  --python PYTHON                use this environment as it is
  --nj N, --inference_nj N       cores for stages 1 and 3, and for 7; default: all
  --ngpu N, --gpu_inference true
EOF
}

fail() {
    echo "Error: $*" >&2
    exit 2
}

recipe_dir=$(cd "$(dirname "$0")" && pwd)
stage=1 stop_stage=9 python="" local_data_opts="" num_nodes=1 hf_repo="" download_model=""
skip_data_prep=false skip_train=false skip_eval=false skip_packing=false skip_upload_hf=true
options=("--recipe_dir=${recipe_dir}")

while (($#)); do
    case $1 in
    -h | --help) usage && exit ;;
    --*=*) name=${1%%=*} value=${1#*=} && shift ;;
    --?*)
        (($# > 1)) || fail "$1 needs a value."
        name=$1 value=$2 && shift 2
        ;;
    *) fail "$1 is not an option. See --help." ;;
    esac
    name=${name#--} && name=${name//-/_}
    case ${name} in
    stage | stop_stage | num_nodes)
        [[ ${value} =~ ^(0|[1-9][0-9]*)$ ]] || fail "--${name} takes a number, not '${value}'."
        ;;
    skip_data_prep | skip_train | skip_eval | skip_packing | skip_upload_hf)
        [[ ${value} =~ ^(true|false)$ ]] || fail "--${name} takes true or false, not '${value}'."
        ;;
    python | local_data_opts | hf_repo | download_model) ;;
    *) options+=("--${name}=${value}") && continue ;;
    esac
    printf -v "${name}" %s "${value}"
done

((num_nodes == 1)) || fail "this release trains on one machine: --num_nodes must be 1."
if [[ ${skip_upload_hf} == false ]] || ((stage > 9)); then
    fail "this release has no stage 10, so nothing goes to ${hf_repo:-the Hub}. Share stage 9's zip."
fi
((stage <= stop_stage)) || fail "--stage ${stage} comes after --stop_stage ${stop_stage}."
skip_dump=${skip_data_prep}
if [[ -n ${download_model} ]]; then
    options+=("--download_model=${download_model}")
    skip_train=true skip_packing=true skip_dump=true
fi

# shellcheck source=egs2/TEMPLATE/p2a1/path.sh
. "${recipe_dir}/path.sh"
# shellcheck source=egs2/TEMPLATE/p2a1/cmd.sh
. "${recipe_dir}/cmd.sh"
use_python "${python}"
export python
p2a=("${python}" -P -m p2a_plugin stage)

# Arguments: the stage's number, its title, whether it is skipped, and its command.
run_stage() {
    if ((stage <= $1 && $1 <= stop_stage)) && [[ $3 == false ]]; then
        echo "== Stage $1: $2" >&2
        "${@:4}"
    fi
}

# xargs splits the options as a shell would, quotes included, and runs none of them.
prepare=("${recipe_dir}/local/data.sh" "${options[@]}")
[[ -z ${local_data_opts} ]] || while IFS= read -r word; do
    prepare+=("${word}")
done < <(xargs printf '%s\n' <<<"${local_data_opts}")

run_stage 1 "prepare data" "${skip_data_prep}" "${prepare[@]}"
run_stage 2 "check the corpus" "${skip_data_prep}" "${p2a[@]}" check "${options[@]}"
run_stage 3 "dump features" "${skip_dump}" "${p2a[@]}" dump "${options[@]}"
run_stage 4 "token list" "${skip_dump}" "${p2a[@]}" tokens "${options[@]}"
# The long spelling lets the bash of macOS expand an empty array.
heavy=(${train_cmd[@]+"${train_cmd[@]}"} "${p2a[@]}")
run_stage 5 "collect statistics" "${skip_train}" "${heavy[@]}" stats "${options[@]}"
run_stage 6 "train" "${skip_train}" "${heavy[@]}" train "${options[@]}"
heavy=(${decode_cmd[@]+"${decode_cmd[@]}"} "${p2a[@]}")
run_stage 7 "infer" "${skip_eval}" "${heavy[@]}" infer "${options[@]}"
run_stage 8 "score" "${skip_eval}" "${p2a[@]}" score "${options[@]}"
run_stage 9 "pack" "${skip_packing}" "${p2a[@]}" pack "${options[@]}"
