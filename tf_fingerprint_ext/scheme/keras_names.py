"""What counts of a layer's name. Keras makes names from a counter that a rebuild moves on."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tf_fingerprint_ext.scheme.keras_classes import is_object, is_own

CONSTANT = "_CONSTANT_VALUE"  # Stands where a layer's name would, in Keras 2's nodes.
_COUNTED = re.compile(r"(.*)_([0-9]{1,9})", re.DOTALL)
_CLONE = re.compile(r"keras_tensor(_[0-9]{1,9})?(CLONE)?")  # Of a model cut or cloned from another.
_PREPROCESSOR = re.compile(  # Of a FeatureSpace.
    r"(float(_rescaled|_normalized|_discretized)?|(integer|string)_(categorical|hashed))"
    r"(_[0-9]{1,9})?_preprocessor"
)
_WORD = "[0-9]*[a-z][a-z0-9]*"
_FROM_ANY_CLASS = re.compile(rf"_*{_WORD}(_+{_WORD})*(_[1-9][0-9]{{0,8}})?")
_LONGEST_PREFIX = 256
_INPUT = "_input"


@dataclass(frozen=True)
class Name:
    """Stands for a name in the canonical form. `shown` is for messages, and is never hashed."""

    number: int = -1  # By first use among the layers of one model.
    text: str = ""  # The part of the name that counts.
    rank: int = -1  # Among the inputs and outputs with that text, if a counter was taken off.
    shown: str = field(default="", compare=False)


def settings_of(obj: dict[str, Any]) -> dict[str, Any]:
    settings = obj["config"]
    return settings if type(settings) is dict else {}


def layers_of(obj: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The layers of a Sequential or Functional model. None for any other object."""
    settings = settings_of(obj)
    if obj["class_name"] == "Sequential" and is_own(obj):
        layers = settings.get("layers", obj["config"])  # A bare list, up to Keras 2.2.2.
    elif is_functional(obj):
        layers = settings.get("layers")
    else:
        return None
    return layers if type(layers) is list and all(map(is_object, layers)) else None


def is_functional(obj: dict[str, Any]) -> bool:
    return {"input_layers", "output_layers"} <= settings_of(obj).keys()


def is_reference(value: Any) -> bool:
    """Whether this has the form [layer, call, output], perhaps with keyword arguments."""
    if type(value) is not list or len(value) not in (3, 4):
        return False
    return type(value[0]) is str and type(value[1]) is int and type(value[2]) is int


def references(value: Any) -> Iterator[list[Any]]:
    if is_reference(value):
        yield value
    elif type(value) in (list, dict):
        for item in value.values() if type(value) is dict else value:
            yield from references(item)


def split_counter(name: str) -> tuple[str, int]:
    counted = _COUNTED.fullmatch(name)
    return (counted[1], int(counted[2])) if counted else (name, 0)


def split_automatic(name: str, obj: dict[str, Any]) -> tuple[str, int] | None:
    """The stem and the counter of a name that Keras would make up for this object."""
    class_name, settings = obj["class_name"].rpartition(">")[2], settings_of(obj)
    if class_name == "InputLayer" and _CLONE.fullmatch(name):
        return split_counter(name.removesuffix("CLONE"))
    if _PREPROCESSOR.fullmatch(name) and is_own(obj):
        return split_counter(name.removesuffix("_preprocessor"))
    stem, counter = split_counter(name)
    stems = [class_name.replace("_", "").lower()]
    if class_name == "Functional":
        stems.append("model")
    elif class_name == "InputLayer" and stem != name and "batch_input_shape" in settings:
        stems.append("input")
    elif class_name in ("TFOpLambda", "SlicingOpLambda"):
        stems.append(f"tf.{settings.get('function')}".replace("_", "").lower())
    bare = re.sub(r"^(forward_|backward_)+", "", stem).replace("_", "")
    return (stem, counter) if bare in stems else None


def may_be_automatic(name: str, layer: dict[str, Any] | None) -> bool:
    """Without the layer's config, `block_1` may be of a class Block, but `block_1_conv` is not."""
    if layer is not None:
        return split_automatic(name, layer) is not None
    return bool(_FROM_ANY_CLASS.fullmatch(name) or _PREPROCESSOR.fullmatch(name))


def name_alone(name: str, obj: dict[str, Any], mentioned: Callable[[str], bool]) -> Name:
    """For an object that is not in a model's list of layers, such as a cell or a metric."""
    automatic = split_automatic(name, obj)
    if automatic and not mentioned(name):
        return Name(text=automatic[0], rank=0, shown=name)
    return Name(text=name, shown=name)


def name_after_layer(name: str, obj: dict[str, Any], layers: Mapping[str, Name]) -> Name | None:
    """For a name such as `dense_3_auc_1`, which begins with that of one of `layers`."""
    cuts = range(min(len(name), _LONGEST_PREFIX) - 1, 0, -1) if layers else ()
    at = next((at for at in cuts if name[at] == "_" and name[:at] in layers), None)
    if at is None:
        return None
    rest = name[at + 1 :]
    automatic = split_automatic(rest, obj)
    return Name(layers[name[:at]].number, automatic[0] if automatic else rest, 0, name)


def name_layers(
    model: dict[str, Any],
    layers: list[dict[str, Any]],
    in_custom: bool,
    mentioned: Callable[[str], bool],
) -> dict[str, Name]:
    """For the layers of one model. Custom code may look up any name that a person chose."""
    owners = owners_of(layers)
    automatic = _automatic(owners)
    ends = _ends(model, layers)
    ranks = _ranks({name: automatic[name] for name in ends if name in automatic})
    named = {}
    for number, (name, layer) in enumerate(owners.items()):
        chosen = name not in automatic
        if name == CONSTANT or mentioned(name):
            named[name] = Name(number, name, shown=name)
        elif name in ranks:
            named[name] = Name(number, automatic[name][0], ranks[name], name)
        elif chosen and (name in ends or in_custom or not is_own(layer)):
            named[name] = Name(number, name, shown=name)
        else:
            named[name] = Name(number, shown=name)
    return named


def owners_of(layers: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """For each name, the first layer that has it."""
    owners: dict[str, dict[str, Any]] = {}
    for layer in layers:
        for name in _names(layer):
            owners.setdefault(name, layer)
    return owners


def _names(layer: dict[str, Any]) -> list[str]:
    return [n for n in (layer.get("name"), settings_of(layer).get("name")) if type(n) is str]


def _automatic(owners: dict[str, dict[str, Any]]) -> dict[str, tuple[str, int]]:
    split = {name: split_automatic(name, layer) for name, layer in owners.items()}
    found = {name: parts for name, parts in split.items() if parts}
    for name, layer in owners.items():  # Keras 2 names an implied input after the first layer.
        first = split.get(name.removesuffix(_INPUT))
        if first and name.endswith(_INPUT) and layer["class_name"] == "InputLayer":
            found[name] = (first[0] + _INPUT, first[1])
    return found


def _ends(model: dict[str, Any], layers: list[dict[str, Any]]) -> Collection[str]:
    """The names of the inputs and outputs, by which callers pass dicts."""
    settings = settings_of(model)
    ends = [layer for layer in layers if layer["class_name"] == "InputLayer"]
    listed: set[str] = set()
    if is_functional(model):
        listed = {r[0] for r in references([settings["input_layers"], settings["output_layers"]])}
        ends += [layer for layer in layers if listed.intersection(_names(layer))]
    else:
        ends += layers[:1] + layers[-1:]  # With no InputLayer, the first layer names the input.
    return {name for layer in ends for name in _names(layer)}


def _ranks(automatic: dict[str, tuple[str, int]]) -> dict[str, int]:
    ranks: dict[str, int] = {}
    taken: dict[str, int] = {}
    for name in sorted(automatic, key=lambda name: (automatic[name], name)):
        stem = automatic[name][0]
        ranks[name] = taken[stem] = taken.get(stem, -1) + 1
    return ranks
