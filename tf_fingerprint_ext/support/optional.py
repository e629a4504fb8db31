"""Imports the libraries that only some calls need."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

from tf_fingerprint_ext.errors import MissingTensorFlowError
from tf_fingerprint_ext.text import printable


@contextlib.contextmanager
def importing(package: str, purpose: str, if_absent: str = "") -> Iterator[None]:
    """A broken installation can raise anything, and a model must never get the blame."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == package:
            lack = if_absent or f"{package}, which is not installed. Run `pip install {package}`."
        else:
            lack = (
                f"{package}, which cannot be imported: {printable(repr(error))}. This says nothing "
                "about the model. Install versions of it and its dependencies that work together."
            )
        raise MissingTensorFlowError(f"{purpose} needs {lack}") from error


def library(package: str, purpose: str, if_absent: str = "") -> Any:
    with importing(package, purpose, if_absent):
        module = importlib.import_module(package)
        if getattr(module, "__file__", "") is None:  # Python takes any folder for a package.
            raise ImportError("only a part of its files is installed")
        return module


def tensorflow(purpose: str) -> Any:
    return library(
        "tensorflow",
        purpose,
        "TensorFlow, which is not installed. Run `pip install tensorflow`, or install "
        "tf_fingerprint_ext with the extra [tensorflow] or [tensorflow-cpu].",
    )
