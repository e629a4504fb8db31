#!/usr/bin/env bash
# Runs conda-forge's Bazel 7, which needs no downloads. The Python first on PATH supplies the
# third-party packages.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=$PWD/.venvs/bazel

if [ ! -x "$prefix/bin/bazel" ]; then
  command -v micromamba >/dev/null || { echo "Install micromamba to get Bazel." >&2 && exit 1; }
  micromamba create -q -y -p "$prefix" -c conda-forge bazel=7.7.1
fi
export JAVA_HOME=$prefix/lib/jvm PATH=$PATH:$prefix/bin
trap '"$prefix/bin/bazel" shutdown' EXIT
"$prefix/bin/bazel" "$@"
