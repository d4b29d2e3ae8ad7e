#!/usr/bin/env bash
# Makes .venv from requirements.lock, or brings it up to date. Does nothing if it already is.
set -euo pipefail

root=$(cd -P "$(dirname "$0")" && cd .. && pwd -P)
venv=${root}/.venv
stamp=${venv}/made_from
wanted="${root} $(cat "${root}/requirements.lock" "${root}/pyproject.toml" | cksum)"
if [[ -x ${venv}/bin/python && -f ${stamp} && $(<"${stamp}") == "${wanted}" ]]; then
    exit 0
fi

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

if "${venv}/bin/python" -c "" 2>/dev/null && ! is_supported "${venv}/bin/python"; then
    echo "Error: ${venv} has a Python other than 3.12 or 3.13. Move it away or delete it." >&2
    exit 1
fi
if ! command -v "${CXX:-c++}" >/dev/null; then
    echo "Error: found no C++ compiler, which pyworld needs. Install one (on Debian and Ubuntu," \
        "g++ and python3-dev; on macOS, xcode-select --install), or set CXX to yours." >&2
    exit 1
fi
echo "Setting up ${venv}. The first time takes a few minutes and 7 GB." >&2
if ! "${venv}/bin/python" -m pip --version >/dev/null 2>&1; then
    create_venv
fi
"${venv}/bin/python" -m pip install --quiet "$(grep '^uv==' "${root}/requirements.lock")"
# Without bytecode, every import of ESPnet takes twice as long.
install=("${venv}/bin/python" -m uv pip install --quiet --python "${venv}/bin/python")
"${install[@]}" --compile-bytecode --requirement "${root}/requirements.lock"
"${install[@]}" --no-deps --reinstall --editable "${root}"
echo "${wanted}" >"${stamp}"
