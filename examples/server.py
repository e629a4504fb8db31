"""Serves one expected model over HTTP. Usage: python server.py MODEL_DIR FINGERPRINT PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import tensorflow as tf

import tf_fingerprint_ext as tfe

path, expected, port = sys.argv[1:]
model = tfe.load(path, expect=expected)
signature = model.signatures["serving_default"]
specs = signature.structured_input_signature[1]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            inputs = {name: tf.constant(request[name], spec.dtype) for name, spec in specs.items()}
            outputs = {name: value.numpy().tolist() for name, value in signature(**inputs).items()}
            status, body = 200, {"outputs": outputs}
        except (KeyError, TypeError, ValueError, tf.errors.InvalidArgumentError) as error:
            status, body = 400, {"error": f"Send JSON with the inputs {list(specs)}: {error}"}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("X-Model-Id", str(model.fingerprint))
        self.end_headers()
        self.wfile.write(json.dumps({"model_id": str(model.fingerprint), **body}).encode())


server = HTTPServer(("127.0.0.1", int(port)), Handler)
print(f"Serving {model.fingerprint} on port {server.server_port}", flush=True)
server.serve_forever()
