#!/usr/bin/env bash
# Makes a recipe for your own recordings. It holds copies, not links, so it runs wherever it goes.
set -euo pipefail

if (($# != 1)) || [[ $1 == -* ]]; then
    echo "Usage: $0 DIR    (a new folder, such as egs2/my_lab/p2a1)" >&2
    exit 2
fi
target=${1%/}
if [[ -e ${target} ]] && ! rmdir "${target}" 2>/dev/null; then
    echo "Error: ${target} exists and is not an empty folder." >&2
    exit 1
fi
template=$(cd -P "$(dirname "$0")" && pwd)
root=$(cd "${template}/../../.." && pwd)

mkdir -p "$(dirname "${target}")"
new=${target}.part$$
trap 'rm -rf "${new}"' EXIT
mkdir -p "${new}"/{corpus,local,toolkit/local}
cp "${template}"/{p2a.sh,path.sh,cmd.sh,db.sh} "${new}"
cp "${template}"/new_recipe/{run.sh,README.md} "${new}"
cp "${template}/new_recipe/corpus.yaml" "${new}/corpus"
cp -R "${root}/conf" "${new}"
cp "${root}/local/data.sh" "${new}/local"
cp -RL "${root}"/{p2a_plugin,docs,pyproject.toml,setup.py,requirements.lock,README.md,LICENSE} "${new}/toolkit"
cp "${root}/local/make_venv.sh" "${new}/toolkit/local"
rm -r "${new}/toolkit/p2a_plugin/demo"
find "${new}/toolkit" -name __pycache__ -prune -exec rm -r {} +
printf '%s\n' '/corpus/*' '!/corpus/corpus.yaml' /data/ /dump/ /exp/ .venv/ '*.egg-info/' __pycache__/ \
    >"${new}/.gitignore"
mv "${new}" "${target}"
echo "Made ${target}. Put your recordings in its corpus/, edit corpus/corpus.yaml, and run its run.sh."
