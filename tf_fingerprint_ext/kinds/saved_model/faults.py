"""Finds the faults that keep a SavedModel from working although each of its files is whole."""

from collections.abc import Iterable, Iterator, Mapping

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.formats import dtypes, layout, saved_model
from tf_fingerprint_ext.formats.bundle import Tensor
from tf_fingerprint_ext.graph import walks
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.roles import restored_keys
from tf_fingerprint_ext.text import printable, quoted, shape_text, some


def session_notes(model: Model) -> list[str]:
    """Python's loader binds variables through the objects. A session only runs the restore op.

    A TF1 graph is left alone, since its callers often run an initializer by name.
    """
    if not walks.has_objects([form.meta for form in model.forms]):
        return []
    main = model.forms[0].code.main
    unset = _variables(main.served) - _variables(main.restored | main.started)
    if not unset:
        return []
    names = some(sorted(printable(name) for _, name in unset), 3)
    return [
        "TensorFlow Serving and other sessions cannot run this model, although Python can: they "
        f'never restore {names}, and fail with "Could not find variable". This happens when '
        "`tf.saved_model.save` is given a Keras 3 model, alone or in a tf.Module. Use "
        "`model.export()` or `keras.export.ExportArchive` instead."
    ]


def _variables(nodes: Iterable[Node]) -> set[tuple[bytes, bytes]]:
    """Handles with one container and one shared name stand for one variable."""

    def text(node: Node, key: bytes) -> bytes:
        attribute = node.label.attributes.get(key)
        return attribute.value.s if attribute else b""

    handles = (node for node in nodes if node.op == b"VarHandleOp")
    return {(text(node, b"container"), text(node, b"shared_name") or node.name) for node in handles}


Shape = tuple[int, ...]


def contradictions(form: CanonicalForm, tensors: Mapping[bytes, Tensor]) -> list[Problem]:
    """One is enough to show it."""
    cause = _other_shape(form, tensors)
    if cause is None and not _python_restores_all(form, tensors):
        cause = _failure_of_restore_op(form, tensors)
    if cause is None:
        return []
    return [Problem(layout.INDEX, "corrupt", f"{cause}, so the two are of different models")]


def _other_shape(form: CanonicalForm, tensors: Mapping[bytes, Tensor]) -> str | None:
    """A slice may be of a variable that is only a part of its tensor."""
    for key, declared in _declared_shapes(form):
        stored = tensors.get(key)
        if stored is None or declared is None or len(stored.pieces) > 1:
            continue
        if not _fits(tuple(stored.shape), declared):
            shapes = f"{shape_text(stored.shape)}, but the graph declares {shape_text(declared)}"
            return f"has {quoted(key)} in the shape {shapes}"
    return None


def _python_restores_all(form: CanonicalForm, tensors: Mapping[bytes, Tensor]) -> bool:
    """Its loader binds variables by attribute, and so can do with other keys than the graph's."""
    if not form.meta.object_graph_def.nodes:
        return False
    for obj in form.code.tree.order:
        if not obj.proto.HasField("variable"):
            continue
        binding = form.checkpoint.bindings.get(obj)
        if binding is None:
            return False
        for attribute in binding.attributes:
            stored = tensors.get(attribute.checkpoint_key)
            if stored is None or stored.dtype != obj.proto.variable.dtype:
                return False
    return True


def _failure_of_restore_op(form: CanonicalForm, tensors: Mapping[bytes, Tensor]) -> str | None:
    """The op lists the key and the dtype of each tensor, and fails unless it finds them all."""
    for node in _restore_ops(form):
        listed = node.label.attributes.get(b"dtypes")
        if listed is None:
            continue
        for key, dtype in zip(restored_keys(node) or (), listed.value.list.type, strict=False):
            stored = tensors.get(key)
            if stored is None:
                return f"lacks {quoted(key)}, which the graph restores"
            if stored.dtype != dtype:
                types = f"{dtypes.name(stored.dtype)}, but the graph declares {dtypes.name(dtype)}"
                return f"has {quoted(key)} as {types}"
    return None


def _restore_ops(form: CanonicalForm) -> list[Node]:
    """TensorFlow 2 has them in a function, which the graph's restore op calls."""
    main, functions = form.code.main, form.code.library.described
    nodes = []
    for node in main.order:
        if node not in main.restored:
            continue
        nodes.append(node)
        called = node.label.attributes.get(b"f")
        if called is not None and called.value.func.name in functions:
            nodes += functions[called.value.func.name].nodes
    return [node for node in nodes if node.op == b"RestoreV2"]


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
