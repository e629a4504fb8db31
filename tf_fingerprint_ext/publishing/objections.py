"""Why a model that has the expected fingerprint is still not published, unless it is trusted."""

import re
from collections.abc import Iterable
from pathlib import Path

from tf_fingerprint_ext.errors import TRUST_IT, Problem
from tf_fingerprint_ext.fingerprint import SAVED_MODEL, TFLITE
from tf_fingerprint_ext.formats import saved_model
from tf_fingerprint_ext.graph.ops import PYTHON
from tf_fingerprint_ext.kinds.saved_model.faults import session_notes
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.signatures import callable_signatures

# What SageMaker, MLflow, Triton and BentoML import, unpickle, install or execute beside a model.
_CODE_FOLDER = "code"
_CODE_SUFFIXES = (
    *(".py", ".pyc", ".pyo", ".pyd", ".pyz", ".whl", ".egg"),
    *(".pkl", ".pickle", ".cloudpickle", ".joblib", ".dill"),
    *(".ipynb", ".bat", ".cmd", ".ps1", ".exe"),
    *(".so", ".dll", ".dylib", ".jar", ".sh", ".js"),
)
_CODE_NAMES = re.compile(
    r"requirements.*\.txt|mlmodel|dockerfile.*|(conda|python_env|environment)\.ya?ml|pyproject\.toml"
)
_PROGRAMS = (b"#!", b"\x7fELF")


def uncovered_code(folder: Path, names: Iterable[str]) -> list[Problem]:
    """`names` are the files that would be published, and that the fingerprint leaves out."""
    cause = "is code that a server may run, and the fingerprint does not cover it"
    remedy = f"Deploy code apart from the model, through its own review. {TRUST_IT}"
    return [
        Problem(name, "uncovered-code", cause, remedy) for name in names if _is_code(folder, name)
    ]


def _is_code(folder: Path, name: str) -> bool:
    *above, base = name.lower().split("/")
    if _CODE_FOLDER in above or base.endswith(_CODE_SUFFIXES) or _CODE_NAMES.fullmatch(base):
        return True
    with open(folder / name, "rb") as file:
        return file.read(4).startswith(_PROGRAMS)


def unapproved_models(names: Iterable[str]) -> list[Problem]:
    cause = "is another model, which the fingerprint does not cover, and the record lists it"
    remedy = f"Move it away and run `tf-fingerprint write --force` on the model. {TRUST_IT}"
    return [Problem(name, "unapproved-model", cause, remedy) for name in names]


def unservable(model: Model) -> list[Problem]:
    """What keeps TensorFlow Serving from running the model, as far as its files show."""
    if model.place.kind == TFLITE:
        return []
    if model.place.kind != SAVED_MODEL:
        cause = f"is {kind_of(model.place).title}"
        return [_unservable(cause, "Export it as a SavedModel, or drop --next.")]
    served = [form for form in model.forms if b"serve" in saved_model.tags(form.meta)]
    if not served:
        return [_unservable("has no graph with the tag 'serve'", "Export it with that tag.")]
    if not any(callable_signatures(form.meta) for form in served):
        return [_unservable("has no signature", "Save it with `signatures=`.")]
    problems = [
        _unservable("has variables that a session never restores", note)
        for note in session_notes(model)
    ]
    for effect in model.effects():
        if effect.kind == PYTHON and effect.op.endswith(("PyFunc", "PyFuncStateless")):
            cause = f"calls Python ({effect.op} in {effect.where})"
            problems.append(_unservable(cause, "Replace `tf.py_function` with TensorFlow's ops."))
    return problems


def _unservable(cause: str, remedy: str) -> Problem:
    cause = f"{cause}, so TensorFlow Serving cannot run it"
    return Problem(".", "unservable", cause, f"{remedy} {TRUST_IT}")
