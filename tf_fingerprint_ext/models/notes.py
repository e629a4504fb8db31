"""Tells why a model's ID may change at the next export although the model does not."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tf_fingerprint_ext.models.named_assets import is_named
from tf_fingerprint_ext.scheme import rules
from tf_fingerprint_ext.scheme.digests import Role
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.object_tree import ALL_VARIABLES
from tf_fingerprint_ext.scheme.roles import is_seed
from tf_fingerprint_ext.support.text import printable, some

if TYPE_CHECKING:
    from tf_fingerprint_ext.models.saved_model import SavedModel


def stability_notes(model: "SavedModel") -> Iterator[str]:
    if stray := [n for n in sorted(model.assets) if not is_named(n, model.named_assets)]:
        yield (
            f"The model does not name {printable(some(stray))}, but the ID covers every asset. "
            "If an earlier export left them, save to an empty folder."
        )
    if sum(ALL_VARIABLES in key.split(b"/") for key in model.tensors) > 1:
        yield (
            "Variables are stored under _all_variables, which Keras orders by memory address, so "
            "each export may get another ID. Call `track(model)` on the ExportArchive."
        )
    if any(map(_calls_python, model.forms)):
        yield (
            "The model calls a py_function. The ID does not cover its body, and may change with "
            "its token, which counts the py_functions that the process made."
        )
    if _has_seed_as_weight(model):
        yield (
            "A layer's seed_generator_state counts as a weight. Keras draws it afresh for a layer "
            "with no `seed`, so each build or load may get another ID."
        )


def _calls_python(form: CanonicalForm) -> bool:
    graphs = [form.code.main.order, *(f.nodes for f in form.code.library.described.values())]
    return any(node.op in rules.PYTHON_CALL_OPS for nodes in graphs for node in nodes)


def _has_seed_as_weight(model: "SavedModel") -> bool:
    seeds = (node for obj, node in model.forms[0].checkpoint.bindings.items() if is_seed(obj))
    tensors = (model.tensors.get(a.checkpoint_key) for node in seeds for a in node.attributes)
    return any(tensor and tensor.role is Role.WEIGHT for tensor in tensors)
