#!/usr/bin/env bash
# Runs the tests on each given version. Then every version checks every version's exports of the
# same source against one lock file.
set -euo pipefail
cd "$(dirname "$0")/.."
exports=$(mktemp -d)
trap 'rm -rf "$exports"' EXIT

# Each dependency at the oldest release that setup.cfg allows.
floors=$(sed -n '/^install_requires/,/^$/ s/^ *\([a-z0-9-]*\)>=\(.*\)/\1==\2/p' setup.cfg)

for name in "$@"; do
  # The two ends run every test. Between them, only the tests that the version can affect run.
  # These releases of tf-keras fail on Python 3.12 once they are given a seed.
  case $name in
    oldest) python=3.10 selection= packages="tensorflow==2.15.* $floors" ;;
    keras-oldest) python=3.11 selection=keras packages="tensorflow==2.16.* tf-keras==2.16.* keras==3.0.0" ;;
    middle) python=3.11 selection=keras packages="tensorflow==2.18.* tf-keras==2.18.* keras==3.8.*" ;;
    keras-3.12) python=3.11 selection=keras packages="tensorflow==2.20.* tf-keras==2.20.* keras==3.12.*" ;;
    newest) python=3.13 selection= packages="--upgrade -e .[tensorflow] tensorflow tf-keras keras" ;;
    *) echo "Unknown version '$name'. Use oldest, keras-oldest, middle, keras-3.12 or newest." >&2 && exit 2 ;;
  esac
  bin=.venvs/$name/bin
  [ -x "$bin/python" ] || "$(scripts/find_python.sh $python)" -m venv ".venvs/$name"
  (set -f && "$bin/pip" install -q -e . -r requirements/test.txt $packages)
  echo "== $name: $("$bin/python" -V)," $("$bin/pip" freeze | grep -E '^(tensorflow|keras|protobuf)==')
  files=tests
  [ -z "$selection" ] || files=$("$bin/python" scripts/select_tests.py "$selection")
  "$bin/python" -m pytest -q -n 2 --dist loadfile -m "not ecosystem and not sweep" $files
  "$bin/python" -m pytest -q -n 2 tests/memory/test_sweep.py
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
