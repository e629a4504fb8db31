"""Imports the libraries that only some calls need."""

import importlib
from typing import Any

from tf_fingerprint_ext.errors import MissingTensorFlowError


def tensorflow(purpose: str) -> Any:
    try:
        return importlib.import_module("tensorflow")
    except ImportError as error:
        if error.name != "tensorflow":  # It is there but broken, and its own error says more.
            raise
        raise MissingTensorFlowError(
            f"{purpose} needs TensorFlow, which is not installed. Run `pip install tensorflow`, or "
            "install tf_fingerprint_ext with the extra [tensorflow] or [tensorflow-cpu]."
        ) from error
