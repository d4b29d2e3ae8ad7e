#!/usr/bin/env bash
# The stages, in order. Options that do not steer this script go on to `p2a stage`.
set -euo pipefail

usage() {
    cat <<'EOF'
Usage: ./run.sh [--option value]...        (hyphens and underscores are the same)

Stages
  1 prepare data   2 check the corpus   3 dump features   4 token list   5 collect statistics
  6 train          7 infer              8 score           9 pack         10 upload

  --stage N, --stop_stage N      the first and the last stage to run
  --skip_data_prep true          skip 1 to 4        --skip_train true     skip 5 and 6
  --skip_eval true               skip 7 and 8       --skip_packing true   skip 9
  --skip_upload_hf false         run 10, which uploads the model to --hf_repo USER/NAME
  --hf_public true               ... for everyone to see; needs --corpus_licence TEXT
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
  --download_model MODEL         score a zip, folder, URL or Hub id, without training
  --study FILE                   after stage 2, train and compare a grid: see conf/study/
  --side_by_side true            ... with a system's seeds in one process, for a GPU
Machine
  --python PYTHON                use this environment as it is
  --nj N, --inference_nj N       cores for stages 1, 3, 6 or a study, and for 7; default: all
  --ngpu N, --gpu_inference true
  --num_nodes N                  machines that share each batch; cmd.sh sends jobs to Slurm
EOF
}

fail() {
    echo "Error: $*" >&2
    exit 2
}

recipe_dir=$(cd "$(dirname "$0")" && pwd)
stage=1 stop_stage=10 python="" local_data_opts="" hf_repo="" download_model="" study=""
num_nodes=1 ngpu=0 gpu_inference=false side_by_side=false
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
    stage | stop_stage | num_nodes | ngpu)
        [[ ${value} =~ ^(0|[1-9][0-9]*)$ ]] || fail "--${name} takes a number, not '${value}'."
        ;;
    skip_data_prep | skip_train | skip_eval | skip_packing | skip_upload_hf | gpu_inference | \
        side_by_side)
        [[ ${value} =~ ^(true|false)$ ]] || fail "--${name} takes true or false, not '${value}'."
        ;;
    python | local_data_opts | hf_repo | download_model | study) ;;
    *) options+=("--${name}=${value}") && continue ;;
    esac
    printf -v "${name}" %s "${value}"
done

options+=("--num_nodes=${num_nodes}" "--ngpu=${ngpu}" "--gpu_inference=${gpu_inference}")
[[ -z ${hf_repo} ]] || options+=("--hf_repo=${hf_repo}")
if [[ ${skip_upload_hf} == false ]]; then
    [[ -n ${hf_repo} ]] || fail "name the repository to upload to: --hf_repo USER/NAME."
    [[ -z ${download_model} ]] || fail "--download_model cannot be uploaded again."
elif ((stage > 9)); then
    fail "stage 10 uploads only with --skip_upload_hf false --hf_repo USER/NAME."
elif [[ -n ${hf_repo} ]]; then
    echo "Nothing goes to ${hf_repo} without --skip_upload_hf false." >&2
fi
[[ -z ${study} || -f ${study} ]] || fail "${study}: no such study. conf/study/ has examples."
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
if [[ ${train_cmd[0]:-} == srun ]] && ((ngpu)); then
    # Each of a study's workers takes one.
    train_cmd+=("--gres=gpu:$([[ -n ${study} ]] && echo 1 || echo "${ngpu}")")
fi
[[ ${decode_cmd[0]:-} != srun || ${gpu_inference} == false ]] || decode_cmd+=(--gres=gpu:1)
# The long spelling lets the bash of macOS expand an empty array.
for word in ${train_cmd[@]+"${train_cmd[@]}"}; do
    options+=("--launcher=${word}")
done

# Arguments: the stage's number, and whether it is skipped.
is_wanted() {
    ((stage <= $1 && $1 <= stop_stage)) && [[ $2 == false ]]
}

# Stages wait for the next `run_queued` and share its process, so that torch is loaded once.
queued=()
queue() {
    if is_wanted "$1" "$3"; then
        queued+=("$2")
    fi
}

# Arguments: the words that launch the process elsewhere, if any.
run_queued() {
    if ((${#queued[@]})); then
        "$@" "${python}" -P -m p2a_plugin stage "${queued[@]}" "${options[@]}"
        queued=()
    fi
}

# xargs splits the options as a shell would, quotes included, and runs none of them.
prepare=("${recipe_dir}/local/data.sh" "${options[@]}")
[[ -z ${local_data_opts} ]] || while IFS= read -r word; do
    prepare+=("${word}")
done < <(xargs printf '%s\n' <<<"${local_data_opts}")

if is_wanted 1 "${skip_data_prep}"; then
    "${prepare[@]}"
fi
queue 2 check "${skip_data_prep}"
if [[ -n ${study} ]]; then
    run_queued
    ((stop_stage > 2)) || exit 0
    echo "== Study: ${study}" >&2
    exec "${python}" -P -m p2a_plugin study "${study}" "${options[@]}" \
        "--side_by_side=${side_by_side}"
fi
queue 3 dump "${skip_dump}"
queue 4 tokens "${skip_dump}"
run_queued
queue 5 stats "${skip_train}"
if ((num_nodes > 1 || ngpu > 1)); then
    # Stage 6 launches several processes itself.
    run_queued ${train_cmd[@]+"${train_cmd[@]}"}
    train_cmd=()
fi
queue 6 train "${skip_train}"
[[ -z ${train_cmd[0]:-}${decode_cmd[0]:-} ]] || run_queued ${train_cmd[@]+"${train_cmd[@]}"}
queue 7 infer "${skip_eval}"
[[ -z ${decode_cmd[0]:-} ]] || run_queued "${decode_cmd[@]}"
queue 8 score "${skip_eval}"
queue 9 pack "${skip_packing}"
queue 10 upload "${skip_upload_hf}"
run_queued
