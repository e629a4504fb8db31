#!/usr/bin/env bash
# Runs the tests on each given version (oldest, middle, newest). Then every version checks every
# version's exports of the same source against one lock file.
set -euo pipefail
cd "$(dirname "$0")/.."
exports=$(mktemp -d)
trap 'rm -rf "$exports"' EXIT

for name in "$@"; do
  case $name in
    oldest) python=3.10 packages=("tensorflow==2.15.*" "protobuf<5") ;;
    middle) python=3.12 packages=("tensorflow==2.18.*" "tf-keras==2.18.*") ;;
    newest) python=3.13 packages=(--upgrade tensorflow tf-keras) ;;
    *) echo "Unknown version '$name'. Use oldest, middle or newest." >&2 && exit 2 ;;
  esac
  bin=.venvs/$name/bin
  [ -x "$bin/python" ] || "$(scripts/find_python.sh $python)" -m venv ".venvs/$name"
  "$bin/pip" install -q -e . -r requirements/test.txt "${packages[@]}"
  echo "== $name: $("$bin/python" -V)," $("$bin/pip" freeze | grep -E '^(tensorflow|keras|protobuf)==')
  "$bin/python" -m pytest -q -n 2 --dist loadfile -m "not ecosystem"
  "$bin/python" -m tests.modules "$exports/$name"
done

".venvs/$1/bin/tf-fingerprint" scan "$exports/$1" --lock "$exports/lock"
for checker in "$@"; do
  for exporter in "$@"; do
    ".venvs/$checker/bin/tf-fingerprint" verify --strict "$exports/$exporter"/* >/dev/null
    ".venvs/$checker/bin/tf-fingerprint" scan "$exports/$exporter" --check "$exports/lock" >/dev/null
    echo "$checker verifies the exports of $exporter, with the same IDs"
  done
done
