#!/usr/bin/env bash
# Runs the tests marked `servers`, with the newest clients and then with the oldest that we allow.
# Needs micromamba. Without npm the Azure test skips, and without the program s3fs so do the mounts.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -x .venvs/seaweedfs/bin/weed ] ||
  micromamba create -q -y -p "$PWD/.venvs/seaweedfs" -c conda-forge seaweedfs=4.18
if command -v npm >/dev/null && [ ! -x .venvs/azurite/node_modules/.bin/azurite-blob ]; then
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix .venvs/azurite azurite@3
fi
PATH=$PWD/.venvs/seaweedfs/bin:$PWD/.venvs/azurite/node_modules/.bin:$PATH

bin=.venvs/clients/bin
[ -x $bin/python ] || "${PYTHON:-python3}" -m venv .venvs/clients
$bin/pip install -q -e . -r requirements/test.txt
$bin/pip install -q --upgrade s3fs aiobotocore adlfs huggingface_hub
$bin/python -m pytest -q -rs tests/publishing/test_servers.py tests/storage/test_hub.py

floors=$(sed -n 's/^ *\(s3fs\|aiobotocore\)>=/\1==/p' setup.cfg)
$bin/pip install -q --upgrade --target .venvs/oldest-clients $floors
PYTHONPATH=$PWD/.venvs/oldest-clients $bin/python -m pytest -q -rs tests/publishing/test_servers.py -k on_s3
