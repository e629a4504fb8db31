#!/usr/bin/env bash
# Installs the last commit as a wheel, an sdist and a Git URL, and uses each outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
shopt -s inherit_errexit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone -q "$root" source
"${PYTHON:-python3}" -m venv venv
PATH=$work/venv/bin:$PATH
pip install -q build
python -m build --outdir dist source >build.log 2>&1 || { cat build.log && exit 1; }
wheel=$(echo dist/*.whl)

cp -r source/tests/releases/1.0/models models

has_module() { python -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$1'))"; }
fail() { echo "$1" >&2 && exit 1; }
compiled=tf_fingerprint_ext.formats._farmhash_blocks

uninstall() {
  pip uninstall -q -y tf_fingerprint_ext
  left=$(find venv -iname '*tf_fingerprint*' -o -name tf-fingerprint)
  [ -z "$left" ] || fail "Uninstalling left $left"
}

use_commands() {
  for command in "show models/lookup" "write models/lookup" "verify models/lookup --strict" \
    "diff models/busy models/busy" "scan models --verify"; do
    tf-fingerprint $command >/dev/null
  done
  rm -rf bare && cp -r models/lookup bare && rm bare/fingerprint.pb
  tf-fingerprint show bare --json
}

pip install -q "$wheel"
with_compiler=$(use_commands)
! has_module tensorflow || fail "Installing us brought TensorFlow."
! has_module farmhash || fail "We install 'farmhash', which TensorFlow Data Validation needs."
has_module $compiled || ! command -v cc >/dev/null || fail "The C extension was not built."
echo "without TensorFlow: every command works"

uninstall
CC=false pip install -q --no-cache-dir dist/*.tar.gz
! has_module $compiled || fail "The C extension was built, so this shows nothing."
[ "$(use_commands)" = "$with_compiler" ] || fail "The hashes differ without a compiler."
echo "without a compiler: it installs, and gives the same hashes"

pip install -q "$wheel[tensorflow-cpu]"
awk '/^```python/ { on = 1; next } on && /^```/ { exit } on' source/README.md >snippet.py
for package in "$wheel" dist/*.tar.gz "git+file://$work/source"; do
  uninstall
  pip install -q "$package"
  test -f venv/lib/*/site-packages/tf_fingerprint_ext/py.typed
  test -f venv/lib/*/site-packages/tf_fingerprint_ext.start
  python -Ic 'import _tf_fingerprint_start'
  python snippet.py >snippet.log 2>&1 || { cat snippet.log && exit 1; }
  source/scripts/installed_gate.sh models/lookup models/affine
  echo "${package/$work/}: the README's snippet runs"
done
