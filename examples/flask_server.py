"""A Flask server that starts only with the expected model, and only if it still gives its answers.

Usage: MODEL=DIR FINGERPRINT=TEXT PROBE=FILE flask --app flask_server run
It answers in the columnar form of TensorFlow Serving's REST API.
"""

import os

import flask
import tensorflow as tf

import tf_fingerprint_ext as tfe

# This raises at import, so no worker ever answers with another model.
model = tfe.load(os.environ["MODEL"], expect=os.environ["FINGERPRINT"], probe=os.environ["PROBE"])
signature = model.signatures["serving_default"]
specs = signature.structured_input_signature[1]
app = flask.Flask(__name__)


@app.post("/v1/models/<name>:predict")
def predict(name):
    try:
        given = flask.request.get_json()["inputs"]
        outputs = signature(**{key: tf.constant(given[key], s.dtype) for key, s in specs.items()})
    except (KeyError, TypeError, ValueError, tf.errors.InvalidArgumentError):
        return {"error": f'Send {{"inputs": ...}} with the inputs {list(specs)}.'}, 400
    body = {"outputs": {key: value.numpy().tolist() for key, value in outputs.items()}}
    return body, {"X-Model-Id": str(model.fingerprint)}
