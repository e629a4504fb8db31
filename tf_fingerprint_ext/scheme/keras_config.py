"""The canonical form of a Keras config: all of it, less what a rebuild changes.

The form is JSON again, with a `Name` in place of each name, and a `Shared` for each shared ID.
"""

import itertools
import math
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.scheme import keras_classes as classes
from tf_fingerprint_ext.scheme import keras_names as names
from tf_fingerprint_ext.scheme.encoding import Encoded, Value, encode
from tf_fingerprint_ext.scheme.keras_names import Name

SHARED = "shared_object_id"
_PLAIN_KEYS = ("class_name", "module", "registered_name")
_STATELESS = re.compile(r"(tf_)?keras\.(initializers|regularizers|constraints)")
OPTIMIZER_KEYS = ("optimizer", "optimizer_config")
_NEVER_NOTED = (int, float, bool, type(None))
_POLICIES = ("DTypePolicy", "FloatDTypePolicy", "Policy")
_CONSTANTS = {None: encode([b"null"]), True: encode([b"true"]), False: encode([b"false"])}

Scope = Mapping[str, Name]
_INPUT_SETTINGS = ("batch_shape", "batch_input_shape")


@dataclass(frozen=True)
class Shared:
    number: int


@dataclass(frozen=True)
class Config:
    model: Any
    training: Any  # What `compile` was given, or None.
    interface: Any
    layers: Mapping[str, dict[str, Any]]  # The model's own layers as they were stored, by name.
    objects: Sequence[dict[str, Any]]  # Every object in the model and `training`, as it was stored.


def canonical(model: dict[str, Any], training: Any) -> Config:
    """`model` must be an object, and `training` is what `compile` was given."""
    found = list(objects_in([model, training]))
    keep_all = any(obj["class_name"] in classes.MATCH_PATHS for obj in found)
    shared = _shared_ids(found)
    walk = _ConfigWalk(shared, frozenset(), keep_all)
    form, compiled = walk.run(model, training)
    # Which names must stay is known only once every string has been seen.
    if not walk.names.isdisjoint(walk.strings):
        form, compiled = _ConfigWalk(shared, frozenset(walk.strings), keep_all).run(model, training)
    layers = names.owners_of(names.layers_of(model) or [])
    return Config(form, compiled, interface_of(form), layers, found)


def objects_in(value: Any) -> Iterator[dict[str, Any]]:
    pending = [value]
    while pending:
        holder = pending.pop()
        if classes.is_object(holder):
            yield holder
        items = holder.values() if type(holder) is dict else holder
        for item in reversed(items):
            if type(item) is dict or type(item) is list:
                pending.append(item)


def _has_custom_optimizer(training: Any) -> bool:
    """It sees every variable's name, and often matches patterns to them, as for weight decay."""
    optimizers = [training.get(key) for key in OPTIMIZER_KEYS] if type(training) is dict else []
    return not all(map(classes.is_own, objects_in(optimizers)))


def encode_form(form: Any) -> Encoded:
    """Tags each value with its type, as 1, 1.0, true and "1" are all different settings.

    A config has thousands of values and few distinct strings, so it is encoded in a single pass.
    """
    parts: list[bytes] = []
    strings: dict[str, bytes] = {}

    def append(values: Iterable[Any]) -> None:
        for value in values:
            if type(value) is str:
                if value not in strings:
                    strings[value] = encode(value.encode("utf-8", "surrogatepass"))
                parts.append(strings[value])
            elif type(value) is dict:
                parts.append(b"l4:dict")
                append(itertools.chain.from_iterable(value.items()))
                parts.append(b"e")
            elif type(value) is list:
                parts.append(b"l4:list")
                append(value)
                parts.append(b"e")
            elif value is None or type(value) is bool:
                parts.append(_CONSTANTS[value])
            else:
                parts.append(encode(_tagged(value)))

    append([form])
    return Encoded(b"".join(parts))


def _tagged(value: "int | float | Name | Shared") -> Value:
    if isinstance(value, int):
        return value
    if isinstance(value, float):
        return [b"float", b"nan" if math.isnan(value) else struct.pack(">d", value)]
    if isinstance(value, Shared):
        return [b"shared", value.number]
    return [b"name", value.number, value.text.encode("utf-8", "surrogatepass"), value.rank]


def _shared_ids(found: list[dict[str, Any]]) -> dict[Any, bool]:
    """For each shared ID, whether the sharing can make a difference."""
    holders: dict[Any, list[dict[str, Any]]] = {}
    for obj in found:
        if type(obj.get(SHARED)) in (int, float, bool, str):
            holders.setdefault(obj[SHARED], []).append(obj)
    dtypes = {id(names.settings_of(obj).get("dtype")) for obj in found}
    return {key: len(objs) > 1 and not _is_idle(objs, dtypes) for key, objs in holders.items()}


def _is_idle(objs: list[dict[str, Any]], dtypes: set[int]) -> bool:
    """In HDF5 only its place tells a policy from a custom layer of that name."""
    first = objs[0]
    is_policy = first["class_name"] in _POLICIES and dtypes.issuperset(map(id, objs))
    stateless = is_policy or _STATELESS.fullmatch(str(first.get("module")))
    if not (stateless and classes.is_own(first)):
        return False
    return len({encode_form(obj) for obj in objs}) == 1


class _ConfigWalk:
    def __init__(self, shared: dict[Any, bool], mentions: frozenset[str], keep_all: bool) -> None:
        self._shared = shared
        self._numbers: dict[Any, int] = {}
        self._prefixes: Scope = {}  # Keras 2 puts an output's name in front of its metrics' names.
        self._mentions, self._keep_all = mentions, keep_all
        self.strings: set[str] = set()  # Those that might refer to a layer.
        self.names: set[str] = set()  # Those that would stay if they were mentioned.

    def _mentioned(self, name: str) -> bool:
        self.names.add(name)
        return self._keep_all or name in self._mentions

    def run(self, model: dict[str, Any], training: Any) -> tuple[Any, Any]:
        name = names.settings_of(model).get("name")
        custom = _has_custom_optimizer(training) or not classes.is_own(model)
        unnamed = type(name) is str and not custom and not self._mentioned(name)
        scope = {name: Name(shown=name)} if type(name) is str and unnamed else {}
        form = self._object(model, custom, scope)
        kept = (names.settings_of(layer).get("name") for layer in names.layers_of(form) or ())
        self._prefixes = {n.shown: n for n in kept if type(n) is Name and n.text}
        return form, self._fields(training or None, False)

    def _note(self, text: str) -> None:
        self.strings.add(text)
        if "/" in text or ":" in text:
            self.strings.update(re.split("[/:]", text))

    def _value(self, value: Any, custom: bool, note: bool, tensors: Scope | None = None) -> Any:
        """`custom`: inside a custom object. `note`: a string here might refer to a layer."""
        if type(value) is list:
            return [self._value(item, custom, note, tensors) for item in value]
        if type(value) is str and note:
            self._note(value)
        if type(value) is not dict:
            return value
        if not classes.is_object(value):
            for key in value:
                self._note(key)
                self._note(names.split_counter(key)[0])  # `X_1` names the second output of `X`.
            return {key: self._value(item, custom, note, tensors) for key, item in value.items()}
        if classes.is_value(value):
            return self._wrapped(value, custom, note, tensors)
        return self._object(value, custom, {})

    def _wrapped(self, obj: dict[str, Any], custom: bool, note: bool, tensors: Scope | None) -> Any:
        settings = names.settings_of(obj)
        if not settings:
            inner = self._value(obj["config"], custom, note, tensors)
        else:
            history = settings.get("keras_history")
            is_tensor = obj["class_name"] == "__keras_tensor__" and names.is_reference(history)
            inner = {}
            for key in sorted(settings):
                if is_tensor and key == "keras_history" and tensors is not None:
                    inner[key] = self._graph(history, custom, tensors)
                else:
                    inner[key] = self._value(settings[key], custom, note, tensors)
        return {key: inner if key == "config" else obj[key] for key in sorted(obj)}

    def _fields(self, value: Any, custom: bool, tensors: Scope | None = None) -> Any:
        """For a dict whose keys are the names of arguments, and so come in any order."""
        if type(value) is not dict or classes.is_object(value):
            return self._value(value, custom, tensors is not None, tensors)
        note = tensors is not None
        return {key: self._value(value[key], custom, note, tensors) for key in sorted(value)}

    def _object(self, obj: dict[str, Any], custom: bool, scope: Scope) -> dict[str, Any]:
        """`scope` has the names of the model that lists this object as a layer."""
        form: dict[str, Any] = {}
        for key in sorted(obj):
            value = obj[key]
            if key in _PLAIN_KEYS:
                form[key] = value
            elif key == "config":
                form[key] = self._settings(obj, custom or not classes.is_own(obj), scope)
            elif key == "name" and type(value) is str and value in scope:
                form[key] = scope[value]
            elif key == "inbound_nodes" and type(value) is list:
                form[key] = [self._node(node, obj, custom, scope) for node in value]
            elif key == SHARED and type(value) not in (dict, list) and value in self._shared:
                if self._shared[value]:
                    form[key] = Shared(self._numbers.setdefault(value, len(self._numbers)))
            else:
                form[key] = self._fields(value, custom)
        return form

    def _settings(self, obj: dict[str, Any], custom: bool, scope: Scope) -> Any:
        settings, layers = obj["config"], names.layers_of(obj)
        inner = {} if layers is None else names.name_layers(obj, layers, custom, self._mentioned)
        note = not classes.names_no_layer(obj)
        if layers is not None and settings is layers:
            return [self._object(layer, custom, inner) for layer in layers]
        if type(settings) is not dict:
            return self._value(settings, custom, note)
        form: dict[str, Any] = {}
        # Custom code may take **kwargs, and make its layers in their order.
        for key in sorted(settings) if classes.is_own(obj) else settings:
            value = settings[key]
            if key == "name" and type(value) is str:
                form[key] = (
                    scope.get(value)
                    or names.name_after_layer(value, obj, self._prefixes)
                    or names.name_alone(value, obj, self._mentioned)
                )
            elif layers is not None and key == "layers":
                form[key] = [self._object(layer, custom, inner) for layer in layers]
            elif layers is not None and key in ("input_layers", "output_layers"):
                form[key] = self._graph(value, custom, inner)
            elif type(value) in _NEVER_NOTED:
                form[key] = value
            else:
                form[key] = self._value(value, custom, note)
        return form

    def _node(self, node: Any, layer: dict[str, Any], custom: bool, scope: Scope) -> Any:
        """One call of a layer. Keras 3 marks the tensors in it, so its lists are plain values."""
        if type(node) is dict and node.keys() == {"args", "kwargs"}:
            call = {key: self._fields(node[key], custom, scope) for key in sorted(node)}
            if not classes.is_own(layer) and type(node["kwargs"]) is dict:
                call["order"] = list(node["kwargs"])  # Custom code may take **kwargs.
            return call
        return self._graph(node, custom, scope)

    def _graph(self, value: Any, custom: bool, scope: Scope, keywords: bool = False) -> Any:
        """For a structure in which any list that looks like a reference is one."""
        if type(value) is list and len(value) in (3, 4) and value[0] == names.CONSTANT:
            head = self._value(value[:3], custom, True)
        elif names.is_reference(value) and value[0] in scope:
            head = [scope[value[0]], *value[1:3]]
        elif type(value) is list:
            return [self._graph(item, custom, scope) for item in value]
        elif type(value) is dict:
            if not keywords:
                self.strings.update(value)
            return {key: self._graph(item, custom, scope) for key, item in value.items()}
        else:
            return self._value(value, custom, True)
        return head + [self._graph(item, custom, scope, keywords=True) for item in value[3:]]


def interface_of(model: dict[str, Any]) -> Any:
    """The inputs' names, shapes and dtypes and the outputs' names, from the canonical form."""
    layers = names.layers_of(model)
    if not layers:
        return model.get("build_config")
    settings = names.settings_of(model)
    if not names.is_functional(model):
        last = names.settings_of(layers[-1]).get("name")
        return {"inputs": _input(layers[0]), "outputs": _unnumbered(last)}
    by_name = {layer["name"]: layer for layer in layers if type(layer.get("name")) is Name}

    def ends(value: Any, inputs: bool) -> Any:
        if type(value) is dict:
            return {key: ends(item, inputs) for key, item in value.items()}
        if type(value) is not list:
            return value
        if value and type(value[0]) is Name and value[0] in by_name:
            return _input(by_name[value[0]]) if inputs else _unnumbered(value[0])
        return [ends(item, inputs) for item in value]

    return {
        "inputs": ends(settings["input_layers"], True),
        "outputs": ends(settings["output_layers"], False),
    }


def _input(layer: dict[str, Any]) -> dict[str, Any]:
    settings = names.settings_of(layer)
    is_input = layer["class_name"] == "InputLayer"
    return {
        "name": _unnumbered(settings.get("name")) if is_input else None,
        "shape": next((settings[key] for key in _INPUT_SETTINGS if key in settings), None),
        "dtype": settings.get("dtype") if is_input else None,
    }


def _unnumbered(name: Any) -> Any:
    return Name(-1, name.text, name.rank, name.shown) if type(name) is Name else name
