"""Finds a graph that lies beside the checkpoint of another model."""

from collections.abc import Iterator, Mapping

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.formats import layout, saved_model
from tf_fingerprint_ext.formats.bundle import Tensor
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.text import quoted, shape_text

Shape = tuple[int, ...]


def contradictions(form: CanonicalForm, tensors: Mapping[bytes, Tensor]) -> list[Problem]:
    """One is enough to show it. A slice may be of a variable that is only a part of its tensor."""
    for key, declared in _declared_shapes(form):
        stored = tensors.get(key)
        if stored is None or declared is None or len(stored.pieces) > 1:
            continue
        if not _fits(tuple(stored.shape), declared):
            shapes = f"{shape_text(stored.shape)}, but the graph declares {shape_text(declared)}"
            cause = f"has {quoted(key)} in the shape {shapes}, so the two are of different models"
            return [Problem(layout.INDEX, "corrupt", cause)]
    return []


def _declared_shapes(form: CanonicalForm) -> Iterator[tuple[bytes, Shape | None]]:
    for obj, binding in form.checkpoint.bindings.items():
        for attribute in binding.attributes:
            if obj.proto.HasField("variable") and attribute.name == b"VARIABLE_VALUE":
                yield attribute.checkpoint_key, saved_model.dims(obj.proto.variable.shape)
    if not form.meta.object_graph_def.nodes:  # TensorFlow 1 stores a variable under its name.
        for node in form.meta.graph_def.node:
            if node.op in (b"VariableV2", b"VarHandleOp"):
                shape = saved_model.attributes(node).get(b"shape")
                # In the oldest graphs, an empty shape means any shape.
                if shape is not None and shape.shape.dim:
                    yield node.name, saved_model.dims(shape.shape)


def _fits(stored: Shape, declared: Shape) -> bool:
    if len(stored) != len(declared):
        return False
    return all(wanted in (-1, size) for size, wanted in zip(stored, declared, strict=True))
