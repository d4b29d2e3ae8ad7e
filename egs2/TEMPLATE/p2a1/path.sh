# shellcheck shell=bash
# Defines `use_python`, which finds or makes an environment that has p2a_plugin.

# Sets $python: to the argument, to the active environment's, or to the project's own .venv.
# Any further arguments go to make_venv.sh.
use_python() {
    local link=${BASH_SOURCE[0]} root espnet active
    while [[ -L ${link} ]]; do
        link=$(dirname "${link}")/$(readlink "${link}")
    done
    # A recipe from setup.sh carries the toolkit, and the project's own recipes lie within it.
    root=$(dirname "${link}")/toolkit
    [[ -d ${root} ]] || root=$(dirname "${link}")/../../..
    root=$(cd "${root}" && pwd -P)
    # Within an ESPnet checkout, its own environment counts as the active one.
    espnet=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
    espnet=${espnet%/egs2/*/*}/tools/activate_python.sh
    active=$(
        set +eu
        # shellcheck source=/dev/null
        [[ ! -f ${espnet} ]] || . "${espnet}" >/dev/null
        command -v python3 || true
    )
    if [[ -n $1 ]]; then
        python=$1
        has_package "${python}" && return
        echo "Error: ${python} does not run, or lacks p2a_plugin. Install it there with" \
            "'${python} -m pip install ${root}', or leave out --python." >&2
        return 1
    elif [[ -n ${active} && ! ${active%/bin/*} -ef ${root}/.venv ]] && has_package "${active}"; then
        python=${active}
    else
        "${root}/local/make_venv.sh" "${@:2}" && python=${root}/.venv/bin/python
    fi
}

# -P keeps the checkout, which may be the working directory, from passing as an installation.
has_package() {
    "$1" -P -c "import p2a_plugin" 2>/dev/null
}
