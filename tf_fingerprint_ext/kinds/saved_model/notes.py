"""Tells why a model's ID may change at the next export although the model does not."""

import itertools
import re
from collections.abc import Collection, Iterator

from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.kinds.saved_model.contents import is_named
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme import rules
from tf_fingerprint_ext.scheme.digests import Role
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.object_tree import ALL_VARIABLES, Object
from tf_fingerprint_ext.scheme.roles import is_seed
from tf_fingerprint_ext.scheme.signatures import callable_signatures
from tf_fingerprint_ext.text import printable, some

# The end of a source file's name, or what stands for one, in StableHLO's bytecode or text.
_SOURCE_FILE = re.compile(rb'\.py[\0"](?<=\w\w....)|<(?:ipython-input-|stdin>|string>)', re.DOTALL)
_GENERATOR_STATE = b"/_random_generator/_generator/_state_var/"
# Keras 3 makes up the first two, and Keras 2 the others. The last is named after a layer.
_KERAS_3_INPUT = re.compile(rb"(keras_tensor|input_layer)(_[0-9]+)?")
_KERAS_2_INPUT = re.compile(rb"input_[0-9]+|([a-z0-9_]+?)(_[0-9]+)?_input")
# A subclassed model has another identifier, and calls its input `input_1` in every process.
_KERAS_2_GRAPHS = (b"_tf_keras_network", b"_tf_keras_sequential")
# Keras draws a missing seed from 1 to a billion. People choose small ones.
_LARGEST_CHOSEN_SEED = 2**20


def stability_notes(model: Model, named_assets: Collection[str]) -> Iterator[str]:
    if stray := [n for n in sorted(model.assets) if not is_named(n, named_assets)]:
        yield (
            f"The model does not name {printable(some(stray))}, but the ID covers every asset. "
            "If an earlier export left them, save to an empty folder."
        )
    if _has_chance_order(model):
        yield (
            "Keras stored the variables under _all_variables in the order of their memory "
            "addresses, so each export may get another ID. To fix the order, call "
            "`tf_fingerprint_ext.install()` before `model.export()`."
        )
    if generated := _generated_inputs(model):
        yield (
            f"Keras made up the input name {printable(some(generated))} from a counter, so the "
            "model exports under another name and ID after other models were built. Give each "
            "`keras.Input` a `name`, and in Keras 2 each output layer too."
        )
    telling = {*rules.PYTHON_CALL_OPS, b"XlaCallModule"}
    nodes = [node for form in model.forms for node in form.code.nodes() if node.op in telling]
    if any(node.op in rules.PYTHON_CALL_OPS for node in nodes):
        yield (
            "The model calls a py_function. The ID does not cover its body, and may change with "
            "its token, which counts the py_functions that the process made."
        )
    if any(map(_names_source_files, nodes)):
        yield (
            "jax2tf stored the paths and line numbers of the exporting code, so moving or editing "
            "it gives another ID. Export with JAX_TRACEBACK_IN_LOCATIONS_LIMIT=0."
        )
    if _has_seed_as_weight(model):
        yield (
            "A layer's seed_generator_state counts as a weight. Keras draws it afresh for a layer "
            "with no `seed`, so each build or load may get another ID."
        )
    if _has_drawn_generator_state(model):
        yield (
            "The generator state of a random layer, such as RandomFlip, counts as a weight. "
            "Keras 2 draws it afresh for a layer with no `seed`, so each build may get another ID. "
            "Give each such layer a `seed`."
        )
    if _has_optimizer_built_by_a_load(model):
        yield (
            "The optimizer's slots were built outside training, as Keras 2 does when it loads a "
            "file. They count, so the ID may differ from that of the model before it was stored. "
            "Save with `include_optimizer=False`."
        )


def _generated_inputs(model: Model) -> list[str]:
    form = model.forms[0]
    signatures = callable_signatures(form.meta).values()
    names = {name for signature in signatures for name in wire.as_map(signature.inputs)}
    found = set(filter(_KERAS_3_INPUT.fullmatch, names))
    if any(obj.proto.user_object.identifier in _KERAS_2_GRAPHS for obj in form.code.tree.order[:1]):
        matches = filter(None, map(_KERAS_2_INPUT.fullmatch, names))
        found.update(m[0] for m in matches if not m[1] or _is_class_of_keras(m[1].decode()))
    return sorted(name.decode() for name in found)


def _is_class_of_keras(stem: str) -> bool:
    from tf_fingerprint_ext.scheme.keras_classes import LISTED  # Late, as start-up time counts.

    return stem.replace("_", "") in map(str.lower, LISTED)


def _names_source_files(call: Node) -> bool:
    module = call.label.attributes.get(b"module")
    return module is not None and _SOURCE_FILE.search(module.raw) is not None


def _keys(model: Model, obj: Object) -> list[bytes]:
    """The keys of the tensors that are restored into an object."""
    binding = model.forms[0].checkpoint.bindings.get(obj)
    stored = [] if binding is None else [a.checkpoint_key for a in binding.attributes]
    return [key for key in stored if key in model.tensors]


def _has_chance_order(model: Model) -> bool:
    """Whether keys are positions in a list that is not in the order that our saves give it."""
    if sum(ALL_VARIABLES in key.split(b"/") for key in model.tensors) < 2:
        return False
    tree = model.forms[0].code.tree

    def likeness(obj: Object) -> tuple[bytes, ...]:
        """Keras 3 may list a second object for the variable that the functions capture."""
        return obj.proto.variable.name, *(model.tensors[key].digest for key in _keys(model, obj))

    likenesses = {obj: likeness(obj) for obj in tree.order}
    captured_at: dict[tuple[bytes, ...], dict[bytes, list[int]]] = {}
    for function in tree.functions:
        for at, obj in enumerate(tree.captures(function)):
            captured_at.setdefault(likenesses[obj], {}).setdefault(function, []).append(at)

    def are_swapped(first: Object, second: Object) -> bool:
        ours, theirs = (captured_at.get(likenesses[obj], {}) for obj in (first, second))
        return (
            first.proto.variable.trainable == second.proto.variable.trainable
            and bool(ours)
            and ours.keys() == theirs.keys()
            and all(ours[function][0] > theirs[function][-1] for function in ours)
        )

    for obj in tree.order:
        if ALL_VARIABLES in obj.children:
            children = obj.children[ALL_VARIABLES].proto.children
            members = [tree.at(child.node_id) for child in children]
            if any(are_swapped(*pair) for pair in itertools.pairwise(members)):
                return True
    return False


def _has_seed_as_weight(model: Model) -> bool:
    seeds = filter(is_seed, model.forms[0].checkpoint.bindings)
    return any(model.tensors[key].role is Role.WEIGHT for obj in seeds for key in _keys(model, obj))


def _has_drawn_generator_state(model: Model) -> bool:
    """The state is three int64 values, and starts with the seed."""
    keys = (key for key, t in model.tensors.items() if _GENERATOR_STATE in key and t.shape == (3,))
    states = (next(model.values(key))[:8] for key in keys)
    seeds = (int.from_bytes(state, "big" if model.big_endian else "little") for state in states)
    return any(seed > _LARGEST_CHOSEN_SEED for seed in seeds)


def _has_optimizer_built_by_a_load(model: Model) -> bool:
    """Training names a slot `Adam/m/dense/kernel`, and loading names it `m/dense/kernel`."""
    objects = model.forms[0].code.tree.order
    if not objects or not objects[0].proto.user_object.identifier.startswith(b"_tf_keras_"):
        return False
    optimizer = objects[0].children.get(b"optimizer")
    slots = optimizer and optimizer.children.get(b"_variables")
    if not slots:
        return False
    names = {obj.proto.variable.name for obj in objects if obj.proto.variable.trainable}
    return any(s.proto.variable.name.partition(b"/")[2] in names for s in slots.children.values())
