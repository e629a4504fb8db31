"""Tells the tensors that a SavedModel computes with from those that only training needed."""

import re
from collections.abc import Iterator, Mapping, Sequence

from tf_fingerprint_ext.formats import saved_model
from tf_fingerprint_ext.scheme.digests import Role, TensorDigest
from tf_fingerprint_ext.scheme.graph import Edge
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.object_tree import Object, concrete_functions
from tf_fingerprint_ext.scheme.roles import is_seed

_METRIC = b"_tf_keras_metric"
_RNN_STATE = b"rnn_state"
_KERAS_2_RNN_STATE = b"/keras_api/states/"
_GENERATOR_STATE = b"_state_var"
# A saved training step captures these. Keras 3 also reaches the weights through its optimizer.
_OF_AN_OPTIMIZER = re.compile(
    rb"(^|/)(\w*_)?optimizer/(?!_trainable_variables/)|/\.OPTIMIZER_SLOT/"
)
_OBJECT_CONFIG = b"/.ATTRIBUTES/OBJECT_CONFIG_JSON"


def live_weights(
    forms: Sequence[CanonicalForm], tensors: Mapping[bytes, TensorDigest]
) -> list[bytes]:
    """The keys of those tensors. Where the graph does not tell, every weight counts."""
    stored = [
        key
        for key, tensor in tensors.items()
        if tensor.role is Role.WEIGHT and not key.endswith(_OBJECT_CONFIG)
    ]
    if forms[0].checkpoint.bindings:
        live = _captured_keys(forms[0])
    else:
        served = [form for form in forms if b"serve" in saved_model.tags(form.meta)] or forms
        live = set(stored).difference(set.intersection(*map(_unserved_keys, served)))
    # A table is bound to one key, and stored under that key with `-keys` and `-values` added.
    return [key for key in stored if key in live or key.rpartition(b"-")[0] in live]


def _captured_keys(form: CanonicalForm) -> set[bytes]:
    """What the functions of a TF2 model capture. A Keras 3 export holds other copies beside."""
    tree, bindings = form.code.tree, form.checkpoint.bindings
    functions = [f for obj in tree.order if not obj.serves_saver for f in concrete_functions(obj)]
    used = {obj for name in functions for obj in tree.captures(name)} if functions else tree.order
    idle = {state for obj in tree.order for state in _bookkeeping(obj)}
    return {
        attribute.checkpoint_key
        for obj in used
        if obj in bindings and obj not in idle
        for attribute in bindings[obj].attributes
        if not _OF_AN_OPTIMIZER.search(attribute.checkpoint_key)
        and _KERAS_2_RNN_STATE not in attribute.checkpoint_key
    }


def _bookkeeping(obj: Object) -> Iterator[Object]:
    if is_seed(obj) or obj.proto.variable.name.rpartition(b"/")[2] == _RNN_STATE:
        yield obj
    if _GENERATOR_STATE in obj.children:
        yield obj.children[_GENERATOR_STATE]
    if obj.proto.user_object.identifier == _METRIC:
        yield from obj.children.values()


def _unserved_keys(form: CanonicalForm) -> set[bytes]:
    """The keys that a TF1 graph restores only into state that no signature reaches."""
    main = form.code.main
    if not main.served:
        return set()
    served, unserved = set[bytes](), set[bytes]()
    for node in main.restored:
        for value in node.inputs[1:]:
            if key := _restored_key(value):
                (served if node.inputs[0][0] in main.served else unserved).add(key)
    return unserved - served


def _restored_key(value: Edge) -> bytes | None:
    node, port = value
    if node.op == b"Identity" and node.inputs:
        node, port = node.inputs[0]
    if node.op != b"RestoreV2" or len(node.inputs) < 2 or not port.isdigit():
        return None
    names = node.inputs[1][0].label.attributes.get(b"value")
    keys = names.value.tensor.string_val if names else []
    return keys[int(port)] if int(port) < len(keys) else None
