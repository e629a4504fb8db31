"""Compares the configs of two Keras models layer by layer, as in `activation relu -> tanh`."""

import difflib
from collections.abc import Iterator
from typing import Any

from tf_fingerprint_ext.comparison.changes import Change, Role, Topic
from tf_fingerprint_ext.scheme.keras_classes import LISTED, is_object, is_own
from tf_fingerprint_ext.scheme.keras_config import (
    OPTIMIZER_KEYS,
    SHARED,
    Config,
    Shared,
    encode_form,
)
from tf_fingerprint_ext.scheme.keras_names import Name, layers_of, settings_of, split_automatic
from tf_fingerprint_ext.text import count

_MOST_CHARACTERS = 60
_MOST_ITEMS = 8
_ABSENT = object()


def same(old: Any, new: Any) -> bool:
    """Python holds 1, 1.0 and True to be equal, but an ID does not."""
    return encode_form(old) == encode_form(new)


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if old is not _ABSENT and new is not _ABSENT and same(old, new):
        return
    if _is_lambda(old) and _is_lambda(new):
        yield f"{path} has other code, or was defined at another place".lstrip()
    elif is_object(old) and is_object(new) and old["class_name"] == new["class_name"]:
        yield from _in_objects(old, new, path)
    elif type(old) is dict and type(new) is dict and not is_object(old) and not is_object(new):
        yield from _in_dicts(old, new, path)
    elif type(old) is list and type(new) is list and not (_is_short(old) and _is_short(new)):
        yield from _in_lists(old, new, path)
    else:
        yield f"{path} {text(old)} -> {text(new)}".lstrip()


def differences_by_setting(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """For two objects of one class: each difference, after the setting that it lies in, if any."""
    was, now = old["config"], new["config"]
    if type(was) is dict and type(now) is dict:
        for key in {**was, **now}:
            for what in differences(was.get(key, _ABSENT), now.get(key, _ABSENT), key):
                yield key, what
        # All that is left to compare of the settings is their order.
        keys = [side if was.keys() == now.keys() else () for side in (was, now)]
        old, new = (
            {**x, "config": dict.fromkeys(k)} for x, k in zip((old, new), keys, strict=True)
        )
    yield from (("", what) for what in differences(old, new))


def without_unset(value: Any, other: Any) -> Any:
    """`value` less the settings, at any depth, that `other` lacks and that are None or False."""
    if type(value) is not dict or type(other) is not dict:
        return value
    return {
        key: without_unset(item, other.get(key))
        for key, item in value.items()
        if key in other or not (item is None or item is False)
    }


def _is_lambda(value: Any) -> bool:
    if is_object(value):
        return bool(value["class_name"] == "__lambda__")
    is_triple = type(value) is list and len(value) == 3  # Keras 2: code, defaults, closure.
    return is_triple and type(value[0]) is str and value[0].endswith("\n")


def _is_short(items: list[Any]) -> bool:
    return len(items) <= _MOST_ITEMS and not any(type(item) in (dict, list) for item in items)


def _in_objects(old: dict[str, Any], new: dict[str, Any], path: str) -> Iterator[str]:
    if old["class_name"].endswith("Policy") and text(old) != text(new):
        yield f"{path} {text(old)} -> {text(new)}"
        return
    yield from differences(old["config"], new["config"], path)
    if (SHARED in old) != (SHARED in new):
        yield f"{path} is {'now' if SHARED in new else 'no longer'} shared".lstrip()
    elif old.get(SHARED) != new.get(SHARED):
        yield f"{path} is shared in another way".lstrip()
    yield from _in_dicts(without(old, "config", SHARED), without(new, "config", SHARED), path)


def without(value: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: item for key, item in value.items() if key not in keys}


def _in_dicts(old: dict[str, Any], new: dict[str, Any], path: str) -> Iterator[str]:
    for key in {**old, **new}:
        inner = f"{path}.{key}" if path else key
        yield from differences(old.get(key, _ABSENT), new.get(key, _ABSENT), inner)
    if old.keys() == new.keys() and list(old) != list(new):
        yield f"{path or 'settings'} order {text(list(old))} -> {text(list(new))}"


def _in_lists(old: list[Any], new: list[Any], path: str) -> Iterator[str]:
    if len(old) != len(new):
        yield f"{path} {count(len(old), 'item')} -> {len(new):,}"
        return
    changed = [i for i, pair in enumerate(zip(old, new, strict=True)) if not same(*pair)]
    if len(changed) > 2 and not any(type(item) is dict for item in old):
        first = next(differences(old[changed[0]], new[changed[0]], f"{path}[{changed[0]}]"))
        yield f"{first}, and {len(changed) - 1:,} more items"
        return
    for i in changed:
        yield from differences(old[i], new[i], f"{path}[{i}]")


def text(value: Any) -> str:
    whole = _text(value)
    return whole if len(whole) <= _MOST_CHARACTERS else whole[:_MOST_CHARACTERS] + "..."


def _policy_name(settings: dict[str, Any]) -> str:
    """The policy of a quantized layer states its mode and its source in place of a name."""
    if settings.get("name") is None and "mode" in settings:
        return f"{settings['mode']}_from_{settings.get('source_name')}"
    return _text(settings.get("name"))


def _text(value: Any) -> str:
    if value is _ABSENT:
        return "(not set)"
    if type(value) is Name:
        return value.shown
    if type(value) is Shared:
        return "shared"
    if is_object(value):
        if value["class_name"].endswith("Policy"):
            return _policy_name(settings_of(value))
        is_wrapped = value["class_name"] in ("function", "__tuple__")
        return _text(value["config"]) if is_wrapped else str(value["class_name"])
    if type(value) is list:
        more = ", ..." if len(value) > _MOST_ITEMS else ""
        return "[" + ", ".join(map(_text, value[:_MOST_ITEMS])) + more + "]"
    if type(value) is dict:
        pairs = list(value.items())[:_MOST_ITEMS]
        return "{" + ", ".join(f"{key}: {_text(item)}" for key, item in pairs) + "}"
    return "''" if value == "" else str(value)


Layer = dict[str, Any]

_ENDS = ("input_layers", "output_layers")
# Activations that give one value for each value. Others may not, as `glu` halves an axis.
_ONE_FOR_ONE = """
    celu elu exponential gelu hard_shrink hard_sigmoid hard_silu hard_swish hard_tanh leaky_relu
    linear log_sigmoid log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus
    softsign sparse_plus sparse_sigmoid sparsemax squareplus swish tanh tanh_shrink
"""
# Settings that cannot change the shape or dtype of a layer's output.
_NO_BEARING = ("rate", "seed", "epsilon", "momentum", "use_bias")
_ONLY_FOR_TRAINING = ("dropout", "_initializer", "_regularizer", "_constraint")
# Settings that cannot change what a layer predicts, beyond its rounding.
_NOT_FOR_PREDICTING = (
    *("rate", "seed", "momentum", "stddev", "trainable", "num_bins"),
    *("dtype", "unroll", "implementation", "use_cudnn", "batch_shape", "batch_input_shape"),
)
_MOST_ALIGNED = 5_000  # Aligning takes quadratic time where many layers look alike.


def compare_configs(old: Config | None, new: Config | None) -> list[Change]:
    """Changes in `program`, `signatures` and `objects`. None stands for a file of weights alone."""
    if old is None or new is None:
        if old is new:
            return []
        kind = "added" if old is None else "removed"
        return [Change("program", kind, "model", f"config {kind}: one file holds only weights")]
    changes = list(_compare(old.model, new.model, "model", ""))
    if not changes and not same(old.model, new.model):
        changes.append(Change("program", "changed", "model", "its config is laid out differently"))
    changes += _interfaces(old.interface, new.interface)
    if (old.training is None) != (new.training is None):
        kind = "added" if old.training is None else "removed"
        changes.append(Change("objects", kind, "compile", f"settings {kind}"))
    else:
        changes += _training_changes(old.training, new.training)
    return changes


def _training_changes(old: Any, new: Any) -> Iterator[Change]:
    others = None
    if type(old) is dict and type(new) is dict:
        others = set(differences(without(old, *OPTIMIZER_KEYS), without(new, *OPTIMIZER_KEYS)))
    for what in differences(old, new):
        role = Role.UNKNOWN if others is None or what in others else Role.TRAINING
        yield Change("objects", "changed", "compile", what, _role=role)


def _interfaces(old: Any, new: Any) -> Iterator[Change]:
    for what in differences(old, new):
        yield Change("signatures", "changed", "model", what, breaking=True)


def _name(layer: Layer) -> Any:
    name = layer.get("name")
    return name if type(name) is Name else settings_of(layer).get("name")


def _shown(layer: Layer) -> str:
    name = _name(layer)
    return name.shown if type(name) is Name else str(layer["class_name"])


def _own_settings(layer: Layer) -> Any:
    """What is left without the names, the wiring and the inner layers."""
    is_model = layers_of(layer) is not None
    if type(layer["config"]) is not dict:
        return {} if is_model else layer["config"]
    return without(layer["config"], "name", *(("layers", *_ENDS) if is_model else ()))


def _compare(old: Layer, new: Layer, where: str, prefix: str) -> Iterator[Change]:
    if old["class_name"] != new["class_name"]:
        classes = f"{old['class_name']} -> {new['class_name']}"
        yield Change("program", "changed", where, classes, _role=Role.OP)
        if layers_of(old) is None or layers_of(new) is None:
            return
    else:
        skipped = ("name", "inbound_nodes", "build_config")
        before = {**without(old, *skipped), "config": _own_settings(old)}
        after = {**without(new, *skipped), "config": _own_settings(new)}
        in_use = set(
            differences_by_setting(without_unset(before, after), without_unset(after, before))
        )
        for setting, what in differences_by_setting(before, after):
            topic = Topic.KEEPS_SHAPES if _keeps_shapes(old, new, setting) else Topic.OTHER
            if (setting, what) not in in_use and is_own(old) and is_own(new):
                topic = Topic.UNSET
            yield Change(
                "program", "changed", where, what, _topic=topic, _role=_role(old, new, setting)
            )
        for what in differences(old.get("build_config"), new.get("build_config"), "build_config"):
            yield Change("program", "changed", where, what, incidental=True)
    was, now = _name(old), _name(new)
    if type(was) is Name and type(now) is Name and _is_renamed(was, now):
        what = f"name {was.shown} -> {now.shown}"
        yield Change("program", "renamed", where, what, _topic=Topic.KEEPS_SHAPES)
    old_layers, new_layers = layers_of(old), layers_of(new)
    if old_layers is not None and new_layers is not None:
        pairs = _match(old_layers, new_layers)
        yield from _compare_layers(old_layers, new_layers, pairs, prefix)
        renamed = {_name_key(old_layers[i]): _shown(new_layers[j]) for i, j in pairs}
        if old["class_name"] == new["class_name"]:
            for key in _ENDS:
                ends = settings_of(old).get(key), settings_of(new).get(key)
                yield from _rewired(*ends, renamed, where, key.replace("_layer", ""))


def _role(old: Layer, new: Layer, setting: str) -> Role:
    """A setting that only one side has comes from another version of Keras."""
    if setting not in settings_of(old) or setting not in settings_of(new):
        return Role.UNKNOWN
    if setting in _NOT_FOR_PREDICTING or setting.endswith(_ONLY_FOR_TRAINING):
        return Role.UNKNOWN
    is_augmentation = is_own(new) and new["class_name"].startswith("Random")
    return Role.UNKNOWN if is_augmentation else Role.SETTING


def _keeps_shapes(old: Layer, new: Layer, setting: str) -> bool:
    """Only of Keras's own layers is it known what a setting means."""
    if setting == "trainable":
        return True
    if not (is_own(old) and is_own(new) and new["class_name"] in LISTED):
        return False
    if setting.endswith("activation"):
        return all(_is_one_for_one(settings_of(layer).get(setting)) for layer in (old, new))
    return setting in _NO_BEARING or setting.endswith(_ONLY_FOR_TRAINING)


def _is_one_for_one(activation: Any) -> bool:
    if is_object(activation) and activation["class_name"] == "function" and is_own(activation):
        activation = activation["config"]
    return activation is None or (type(activation) is str and activation in _ONE_FOR_ONE.split())


def _is_renamed(old: Name, new: Name) -> bool:
    return (old.text, old.rank) != (new.text, new.rank) and old.shown != new.shown


def _name_key(layer: Layer) -> Name | None:
    name = _name(layer)
    return name if type(name) is Name else None


def _compare_layers(
    old: list[Layer], new: list[Layer], pairs: list[tuple[int, int]], prefix: str
) -> Iterator[Change]:
    renamed = {_name_key(old[i]): _shown(new[j]) for i, j in pairs}
    for side, (kind, layers) in enumerate((("removed", old), ("added", new))):
        matched = {pair[side] for pair in pairs}
        for number, layer in enumerate(layers):
            if number not in matched:
                what = f"{layer['class_name']} layer {kind}"
                yield Change("program", kind, prefix + _shown(layer), what)
    rewired = False
    for i, j in pairs:
        where = prefix + _shown(new[j])
        yield from _compare(old[i], new[j], where, where + "/")
        nodes = old[i].get("inbound_nodes"), new[j].get("inbound_nodes")
        for change in _rewired(*nodes, renamed, where, "inputs"):
            rewired = True
            yield change
    by_old = sorted(pairs)
    moved = [j for (_, j), (_, k) in zip(pairs, by_old, strict=True) if j != k]
    if moved:
        what = f"now comes before {_shown(new[moved[1]])}"
        yield Change("program", "moved", prefix + _shown(new[moved[0]]), what, incidental=rewired)


def _match(old: list[Layer], new: list[Layer]) -> list[tuple[int, int]]:
    """Pairs of positions, in the new model's order. Names that a person chose go first."""
    was, now = _by_chosen_name(old), _by_chosen_name(new)
    pairs = {now[name]: was[name] for name in was.keys() & now.keys()}
    old_rest = sorted(set(range(len(old))).difference(pairs.values()))
    new_rest = sorted(set(range(len(new))).difference(pairs))
    others = _match_unnamed([old[i] for i in old_rest], [new[j] for j in new_rest])
    pairs |= {new_rest[j]: old_rest[i] for i, j in others}
    return [(i, j) for j, i in sorted(pairs.items())]


def _by_chosen_name(layers: list[Layer]) -> dict[str, int]:
    names = ((_shown(layer), layer, i) for i, layer in enumerate(layers) if _name_key(layer))
    return {name: i for name, layer, i in names if split_automatic(name, layer) is None}


def _match_unnamed(old: list[Layer], new: list[Layer]) -> list[tuple[int, int]]:
    """Names from Keras's counters decide only if both sides have just the same ones."""
    positions = {_shown(layer): i for i, layer in enumerate(old)}
    shown = [_shown(layer) for layer in new]
    if len(old) == len(new) == len(positions) and positions.keys() == set(shown):
        return [(positions[name], j) for j, name in enumerate(shown)]
    old_classes = [layer["class_name"] for layer in old]
    new_classes = [layer["class_name"] for layer in new]
    if old_classes == new_classes or max(len(old), len(new)) > _MOST_ALIGNED:
        return [(i, i) for i in range(min(len(old), len(new)))]
    pairs: list[tuple[int, int]] = []
    for _, i, i_end, j, j_end in _align(_encoded(old), _encoded(new)):
        for tag, a, a_end, b, b_end in _align(old_classes[i:i_end], new_classes[j:j_end]):
            if tag == "equal" or a_end - a == b_end - b:
                pairs += zip(range(i + a, i + a_end), range(j + b, j + b_end), strict=True)
    return pairs


def _encoded(layers: list[Layer]) -> list[bytes]:
    return [encode_form([layer["class_name"], _own_settings(layer)]) for layer in layers]


def _align(old: list[Any], new: list[Any]) -> list[Any]:
    return difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()


def _rewired(
    old: Any, new: Any, renamed: dict[Name | None, str], where: str, label: str
) -> Iterator[Change]:
    was: list[str] = []
    now: list[str] = []
    old_rest, new_rest = _take_sources(old, renamed, was), _take_sources(new, {}, now)
    if was != now:
        yield Change("program", "rewired", where, f"{label} {text(was)} -> {text(now)}")
    elif old is not None and new is not None:
        calls = "call" if label == "inputs" and type(old) is list else label
        for what in differences(old_rest, new_rest, calls):
            is_a_value = _has_one_layout(old_rest, new_rest)
            role = Role.SETTING if is_a_value else Role.UNKNOWN
            yield Change("program", "changed", where, what, _role=role)


def _has_one_layout(old: Any, new: Any) -> bool:
    """Whether only plain values differ, and not how a version of Keras writes a call."""
    if type(old) is dict and type(new) is dict:
        return old.keys() == new.keys() and all(_has_one_layout(old[k], new[k]) for k in old)
    if type(old) is list and type(new) is list:
        return len(old) == len(new) and all(map(_has_one_layout, old, new))
    return type(old) is type(new)


def _take_sources(value: Any, renamed: dict[Name | None, str], sources: list[str]) -> Any:
    """Moves each reference to a layer into `sources`, and returns the other arguments."""
    if type(value) is dict:
        if value.get("class_name") == "__keras_tensor__" and "config" in value:
            return _take_sources(settings_of(value).get("keras_history"), renamed, sources)
        return {key: _take_sources(item, renamed, sources) for key, item in value.items()}
    if type(value) is not list:
        return value
    if len(value) >= 3 and type(value[0]) is Name:
        name, call, output = value[:3]
        detail = f" (call {call}, output {output})" if call or output else ""
        sources.append(renamed.get(name, name.shown) + detail)
        return _take_sources(value[3], renamed, sources) if value[3:] else "tensor"
    return [_take_sources(item, renamed, sources) for item in value]
