#!/usr/bin/env bash
# Prints the path of a Python of the given version, such as 3.10, installing one if it must.
set -euo pipefail
version=$1
own="$(cd "$(dirname "$0")/.." && pwd)/.venvs/python$version"

candidates=("python$version" "$own/bin/python" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python)
for candidate in "${candidates[@]}"; do
  "$candidate" -c 'import ensurepip, sys; print(sys.executable)' 2>/dev/null && exit
done
if ! command -v micromamba >/dev/null; then
  echo "Python $version is needed. Install it, or install micromamba." >&2
  exit 1
fi
micromamba create -q -y -p "$own" -c conda-forge "python=$version" >&2
echo "$own/bin/python"
