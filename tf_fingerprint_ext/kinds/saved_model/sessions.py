"""Finds the export that Python loads and runs, but a session does not."""

from collections.abc import Iterable

from tf_fingerprint_ext.graph import walks
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.text import printable, some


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
