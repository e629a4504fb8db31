#!/usr/bin/env bash
# Checks that the `python` on PATH, which has our package and TensorFlow installed, gates an
# unedited script by environment variables alone. Run it outside the checkout.
#
# Usage: installed_gate.sh APPROVED_MODEL OTHER_MODEL
set -euo pipefail
server='import sys, tensorflow as tf; tf.saved_model.load(sys.argv[1])'

python -c 'import sys; assert not [m for m in sys.modules if m.startswith("tf_fingerprint")]'
TF_FINGERPRINT_APPROVED=$(tf-fingerprint show "$1" --json |
  python -c 'import json, sys; print(json.load(sys.stdin)["pin"])')
export TF_FINGERPRINT_APPROVED

log=$(python -Ic "$server" "$1" 2>&1) || { echo "$log" && exit 1; }
grep -q "Accepted $1" <<<"$log"
if log=$(python -Ic "$server" "$2" 2>&1); then
  echo "A model that is not approved was loaded." && exit 1
fi
grep -q "Refused $2" <<<"$log"
echo "the environment alone gates an unedited script"
