#!/usr/bin/env bash
# Makes .venv from the locks, or brings it up to date. Does nothing if it already is.
# Usage: [P2A_TORCH=cpu|cuda|URL] local/make_venv.sh [--dev]    (--dev adds the test tools)
set -euo pipefail

root=$(cd -P "$(dirname "$0")" && cd .. && pwd -P)
venv=${root}/.venv
lock=${root}/requirements.lock
dev_lock=${root}/requirements-dev.lock
# These lack a wheel on some platforms. LSFs need the first, and nothing here uses the others.
may_compile='pyworld|editdistance|munkres'
cuda_only='(nvidia|cuda)[-_][a-z0-9_-]+|triton'

# Prints what an earlier run recorded under this name, if its environment still runs.
recorded() {
    [[ ! -x ${venv}/bin/python || ! -f ${venv}/$1 ]] || cat "${venv}/$1"
}

# The choice is remembered, or a run without the variable would bring CUDA back.
torch_before=$(recorded torch_from)
torch=${P2A_TORCH:-${torch_before:-cuda}}
case ${torch} in
cpu) torch=https://download.pytorch.org/whl/cpu ;;
cuda | *://*) ;;
*)
    echo "Error: P2A_TORCH must be cpu, cuda, or the URL of an index of CPU builds, not '${torch}'." >&2
    exit 2
    ;;
esac
# Elsewhere, PyPI's build has no CUDA.
[[ $(uname) == Linux ]] || torch=cuda

is_supported() {
    "$1" -c "import sys; sys.exit(sys.version_info[:2] not in [(3, 12), (3, 13)])" 2>/dev/null
}

create_venv() {
    local candidate
    # pyenv's shims fail for a version that is installed but not active, so look behind them.
    for candidate in python3 python3.12 python3.13 \
        "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.1[23]*/bin/python; do
        if is_supported "${candidate}" && "${candidate}" -m venv --clear "${venv}"; then
            return
        fi
    done
    if command -v uv >/dev/null && uv venv --clear --seed --python 3.12 "${venv}"; then
        return
    fi
    echo "Error: found no Python 3.12 or 3.13 that can make a virtual environment." \
        "Install one (on Debian and Ubuntu, with its python3-venv package), or install uv." >&2
    return 1
}

uv_pip() {
    "${venv}/bin/python" -m uv pip "$@" --quiet --python "${venv}/bin/python"
}

# A lock names every dependency. Without bytecode, every import of ESPnet takes twice as long.
install() {
    uv_pip install --no-deps --compile-bytecode "$@"
}

# Prints the lock's lines for the packages whose names match a pattern.
pins() {
    grep -E "^($1)==" "${lock}"
}

install_cpu_torch() {
    local unused
    # PyPI's torchaudio links to CUDA too. The suffix keeps any other index from standing in.
    if ! install --index "${torch}" --default-index "${torch}" "$@" \
        "$(pins torch)+cpu" "$(pins torchaudio)"; then
        echo "Error: could not install torch's CPU build from ${torch}." \
            "Set P2A_TORCH to another index's URL, or to cuda." >&2
        return 1
    fi
    unused=$("${venv}/bin/python" -m pip list --format freeze | grep -E "^(${cuda_only})==" || true)
    [[ -z ${unused} ]] || uv_pip uninstall --requirement - <<<"${unused}"
}

set_up() {
    local pin left_out=${may_compile} switch=()
    if "${venv}/bin/python" -c "" 2>/dev/null && ! is_supported "${venv}/bin/python"; then
        echo "Error: ${venv} has a Python other than 3.12 or 3.13. Move it away or delete it." >&2
        return 1
    fi
    echo "Setting up ${venv}. The first time takes a few minutes." >&2
    "${venv}/bin/python" -m pip --version >/dev/null 2>&1 || create_venv
    rm -f "${venv}/made_from" "${venv}/tools_from"
    "${venv}/bin/python" -m pip install --quiet "$(pins uv)"
    # Both builds satisfy the same pins, so a change of build must be forced.
    if [[ ${torch} != "${torch_before:-cuda}" ]]; then
        switch=(--reinstall-package torch --reinstall-package torchaudio)
    fi
    if [[ ${torch} != cuda ]]; then
        install_cpu_torch ${switch[@]+"${switch[@]}"}
        left_out+="|torch|torchaudio|${cuda_only}" switch=()
        echo "${torch}" >"${venv}/torch_from"
    elif [[ $(uname) == Linux && -z ${torch_before} ]]; then
        echo "It takes 7 GB. Without a GPU, P2A_TORCH=cpu saves 4 GB of that." >&2
    fi
    grep -vE "^(${left_out})==" "${lock}" | install ${switch[@]+"${switch[@]}"} --requirement -
    echo "${torch}" >"${venv}/torch_from"
    : >"${venv}/build.log"
    while read -r pin; do
        if ! install "${pin}" </dev/null 2>>"${venv}/build.log" && [[ ${pin} == pyworld==* ]]; then
            echo "Going on without pyworld, which only LSF features need. It takes a C++" \
                "compiler to build: see ${venv}/build.log." >&2
        fi
    done < <(pins "${may_compile}")
    uv_pip install --no-deps --reinstall --editable "${root}"
}

wanted="${root} ${torch} $(cat "${lock}" "${root}/pyproject.toml" | cksum)"
if [[ $(recorded made_from) != "${wanted}" ]]; then
    set_up
    echo "${wanted}" >"${venv}/made_from"
fi
if [[ ${1:-} == --dev && $(recorded tools_from) != "$(cksum <"${dev_lock}")" ]]; then
    echo "Adding the test tools to ${venv}." >&2
    install --requirement "${dev_lock}"
    cksum <"${dev_lock}" >"${venv}/tools_from"
fi
