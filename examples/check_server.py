"""Checks a running server against a probe. Usage: python check_server.py PROBE URL

The server speaks TensorFlow Serving's REST API. This script needs no TensorFlow.
"""

import json
import sys
import urllib.request

import tf_fingerprint_ext as tfe

probe, url = sys.argv[1:]


def served(**inputs):
    columns = {name: array.tolist() for name, array in inputs.items()}
    body = json.dumps({"inputs": columns}, default=bytes.decode).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)["outputs"]


found = tfe.compare_outputs(probe, served)
print(found)
sys.exit(0 if found else 1)
