"""Calls back after a library is imported, which is how the hooks start with the interpreter.

The start-up files run this one by its path while `sys.path` may still be incomplete, so it may
import only the standard library. The package is imported when one of LIBRARIES is, and whatever
goes wrong then fails that import, so that no model can load unchecked.

wrapt's import hooks cannot do this. wrapt may not be on the path yet, it would add to the start of
every Python, and it forgets a hook that has raised, so a second import would go unchecked.
"""

import os
import sys
from collections.abc import Callable, Collection
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

APPROVED = "TF_FINGERPRINT_APPROVED"
SIGNERS = "TF_FINGERPRINT_SIGNERS"
INSTALL = "TF_FINGERPRINT_INSTALL"
INHERITED = "TF_FINGERPRINT_INHERITED"  # How `install(approved=)` reaches child processes.
LIBRARIES = (
    "tensorflow",
    "keras",
    "tf_keras",
    "keras_hub",
    "tensorflow_estimator",
    "ai_edge_litert",
    "tflite_runtime",
    "onnxruntime",
)


def after_import(names: Collection[str], callback: Callable[[str], None]) -> None:
    """Calls back at the end of each import of these modules. An exception fails that import.

    It calls back again if the program retries, which would otherwise succeed without our hooks.
    """
    sys.meta_path.insert(0, _Finder(names, callback))


class _Finder:
    def __init__(self, names: Collection[str], callback: Callable[[str], None]) -> None:
        self._names, self._callback = names, callback

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._names:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:  # A mere folder of that name is not the library.
                    spec.loader = _Notifier(spec.loader, self._callback)  # type: ignore[assignment]
                return spec
        return None


class _Notifier:
    """Has just the methods of the loader that it wraps, since Python chooses by them."""

    def __init__(self, loader: Any, callback: Callable[[str], None]) -> None:
        self._loader, self._callback = loader, callback

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._loader, name)
        return {"exec_module": self._exec_module, "load_module": self._load_module}.get(name, found)

    def _load_module(self, name: str) -> Any:
        """The older way to load, which MLflow's import hooks use."""
        module = self._loader.load_module(name)
        try:
            self._callback(name)
        except BaseException:
            sys.modules.pop(name, None)  # Or a second import would succeed without our hooks.
            raise
        return module

    def _exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        module.__loader__ = spec.loader = self._loader
        self._loader.exec_module(module)
        self._callback(spec.name)


def start() -> None:
    """Settles now what the environment asks for. A later `chdir` or `unsetenv` changes nothing."""
    names = (APPROVED, SIGNERS, INSTALL, INHERITED)
    settings = {name: os.environ[name] for name in names if name in os.environ}
    if settings.keys() <= {INSTALL} and settings.get(INSTALL, "") in ("", "0"):
        return
    try:
        folder = os.getcwd()
    except OSError:  # It was removed, which matters only to a relative path.
        folder = ""

    def hook(library: str) -> None:
        installing = import_module("tf_fingerprint_ext.integration.installing")
        installing.start(library, settings, folder)

    after_import(LIBRARIES, hook)
    for library in LIBRARIES:
        if sys.modules.get(library):  # Another .pth file imported it.
            hook(library)
