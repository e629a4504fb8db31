#!/usr/bin/env bash
# Installs the last commit as a wheel, an sdist and a Git URL, and uses each outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone -q "$root" source
"${PYTHON:-python3}" -m venv venv
PATH=$work/venv/bin:$PATH
pip install -q build
python -m build --outdir dist source >build.log 2>&1 || { cat build.log && exit 1; }
wheel=$(echo dist/*.whl)

pip install -q "$wheel"
cp -r source/tests/releases/1.0/models models
for command in "show models/lookup" "write models/lookup" "verify models/lookup --strict" \
  "diff models/busy models/busy" "scan models --verify"; do
  tf-fingerprint $command >/dev/null
done
python -c 'import importlib.util as u; assert not u.find_spec("tensorflow")'
echo "without TensorFlow: every command works"

pip install -q "$wheel[tensorflow-cpu]"
awk '/^```python/ { on = 1; next } on && /^```/ { exit } on' source/README.md >snippet.py
for package in "$wheel" dist/*.tar.gz "git+file://$work/source"; do
  pip uninstall -q -y tf_fingerprint_ext
  pip install -q "$package"
  test -f venv/lib/*/site-packages/tf_fingerprint_ext/py.typed
  printed=$(python snippet.py 2>snippet.log) || { cat snippet.log && exit 1; }
  echo "${package/$work/}: the README's snippet prints $printed"
done
