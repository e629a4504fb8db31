"""A model of the kind `keras` or `hdf5` once it has been read, and how its config is described."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.effects import keras_code
from tf_fingerprint_ext.errors import MalformedError, Problem, problems_raised
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.formats.hdf5 import Dataset
from tf_fingerprint_ext.formats.keras_weights import LORA_RANK, Legacy
from tf_fingerprint_ext.graph.ops import FILE_READ
from tf_fingerprint_ext.kinds import tensor_labels
from tf_fingerprint_ext.kinds.keras.datasets import Hdf5File
from tf_fingerprint_ext.kinds.keras.sniffing import misnamed
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Model, Summary, TensorSpec
from tf_fingerprint_ext.scheme import keras_classes, keras_config
from tf_fingerprint_ext.scheme.keras_config import Config, Shared
from tf_fingerprint_ext.scheme.keras_names import (
    Name,
    is_functional,
    layers_of,
    settings_of,
    split_automatic,
)
from tf_fingerprint_ext.scheme.other_ids import Layout

_SHAPE_SETTINGS = ("batch_shape", "batch_input_shape")
_STRUCTURE = ("name", "layers", "input_layers", "output_layers")


def _name(layer: dict[str, Any]) -> str:
    name = layer.get("name") or settings_of(layer).get("name")
    return name.shown if type(name) is Name else ""


def _names_in(value: Any) -> Iterator[Name]:
    if type(value) is Name:
        yield value
    elif type(value) is dict:
        yield from _names_in(list(value.values()))
    elif type(value) is list:
        for item in value:
            yield from _names_in(item)


def _ends(model: dict[str, Any], setting: str) -> list[dict[str, Any]]:
    """The layers that a Functional model lists as its inputs or its outputs."""
    by_name = {_name(layer): layer for layer in layers_of(model) or ()}
    return [by_name[n.shown] for n in _names_in(settings_of(model)[setting]) if n.shown in by_name]


def _input_layers(model: dict[str, Any]) -> list[dict[str, Any]]:
    return _ends(model, "input_layers") if is_functional(model) else (layers_of(model) or [])[:1]


def _shape(value: Any) -> tuple[int | None, ...] | None:
    if type(value) is dict:  # A tuple or a TensorShape, in one of Keras's wrappers.
        value = value.get("items", value.get("config"))
    if type(value) is list and all(size is None or type(size) is int for size in value):
        return tuple(value)
    return None


def _input(layer: dict[str, Any]) -> TensorSpec | None:
    settings = settings_of(layer)
    shape = next((_shape(settings[key]) for key in _SHAPE_SETTINGS if key in settings), None)
    is_input = layer["class_name"] == "InputLayer"
    if shape is None and not is_input:
        return None
    dtype = settings.get("input_dtype") or settings.get("dtype")
    name = _name(layer) if is_input else f"{_name(layer)}_input"
    return TensorSpec(name, dtype if type(dtype) is str else None, shape)


def inputs_of(config: Config) -> tuple[TensorSpec, ...]:
    if found := tuple(filter(None, map(_input, _input_layers(config.model)))):
        return found
    built = config.model.get("build_config")
    shape = _shape(built.get("input_shape")) if type(built) is dict else None
    return () if shape is None else (TensorSpec("inputs", None, shape),)


def outputs_of(config: Config) -> tuple[TensorSpec, ...]:
    """Only their names: Keras works out the rest when it builds the model."""
    model = config.model
    layers = (
        _ends(model, "output_layers") if is_functional(model) else (layers_of(model) or [])[-1:]
    )
    return tuple(TensorSpec(_name(layer), None, None) for layer in layers)


def generated_inputs(config: Config) -> tuple[str, ...]:
    """The inputs whose names Keras made up. Keras 2 may name one after the layer that it feeds."""
    found = []
    for layer in _input_layers(config.model):
        spec, name = _input(layer), settings_of(layer).get("name")
        is_counted = type(name) is Name and name.rank >= 0
        if spec and (is_counted or split_automatic(_name(layer), layer)):
            found.append(spec.name)
    return tuple(found)


def config_lines(config: Config) -> Iterator[str]:
    yield f"model {config.model['class_name']}({_settings(config.model)})"
    yield from _layer_lines(config.model, "")
    if config.training:
        yield f"compile {_text(config.training)}"


def _stable_names(layers: list[dict[str, Any]]) -> dict[str, str]:
    """Counts the names that Keras made up afresh, since its own counters move with each build."""
    names, seen = {}, Counter[str]()
    for layer in layers:
        shown, name = _name(layer), settings_of(layer).get("name")
        automatic = split_automatic(shown, layer)
        stem = name.text if type(name) is Name and name.rank >= 0 else automatic and automatic[0]
        names[shown] = f"{stem}#{seen[stem] + 1}" if stem else shown
        seen[stem or ""] += 1
    return names


def _layer_lines(model: dict[str, Any], prefix: str) -> Iterator[str]:
    layers = layers_of(model) or []
    names = _stable_names(layers)
    for layer in layers:
        path = prefix + names[_name(layer)]
        calls = _text(layer["inbound_nodes"], names) if layer.get("inbound_nodes") else ""
        line = f"layer {path} {layer['class_name']}({_settings(layer)})"
        yield f"{line} on {calls}" if calls else line
        yield from _layer_lines(layer, f"{path}/")
    if is_functional(model):
        for setting in ("input_layers", "output_layers"):
            yield f"{prefix}{setting} {_text(settings_of(model)[setting], names)}"


def _settings(obj: dict[str, Any]) -> str:
    if type(obj["config"]) is not dict:
        return "" if layers_of(obj) else _text(obj["config"])
    skipped = _STRUCTURE if layers_of(obj) else ("name",)
    shown = ((k, v) for k, v in obj["config"].items() if k not in skipped and v is not None)
    return ", ".join(f"{key}={_text(value)}" for key, value in shown)


def _text(value: Any, names: Mapping[str, str] | None = None) -> str:
    """`names` are those of the layers that the value may refer to."""
    if type(value) is Name:
        return (names or {}).get(value.shown) or value.text or f"#{value.number}"
    if type(value) is Shared:
        return f"shared#{value.number}"
    if type(value) is list:
        return f"[{', '.join(_text(item, names) for item in value)}]"
    if type(value) is not dict:
        return json.dumps(value, ensure_ascii=False)
    if not keras_classes.is_object(value):
        return "{" + ", ".join(f"{k}: {_text(v, names)}" for k, v in value.items()) + "}"
    if value["class_name"] == "__keras_tensor__":
        return _text(settings_of(value).get("keras_history"), names)
    if names and value["class_name"] == "__tuple__":
        return _text(value["config"], names)
    inner = "".join(f"; {line}" for line in _layer_lines(value, ""))  # As in a TimeDistributed.
    return f"{value['class_name']}({_settings(value)}{inner})"


_TRAINING_GROUPS = (b"optimizer", b"optimizer_weights", b"metrics")
WRITTEN_ON_WINDOWS = (
    "Keras 2 on Windows wrote backslashes into the paths of the weights, so Keras finds them only "
    "there. Load the model there and save it as .h5, which loads anywhere."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class KerasModel(Model):
    config: Config | None  # None for a file of weights alone.
    layout: Layout
    legacy: Legacy | None
    datasets: dict[bytes, tuple[Hdf5File, Dataset]]  # By key.
    read_asset: Callable[[str], Iterator[bytes]]
    remarks: tuple[str, ...]  # Notes on the wrapping.
    writer: tuple[str, str | None] = ("Keras", None)  # The library and its version.
    pinned_effects: tuple[Effect, ...] = ()  # Those of a preset's other configs.
    preset_faults: tuple[Problem, ...] = ()

    def values(self, key: bytes) -> Iterator[bytes]:
        store, dataset = self.datasets[key]
        with problems_raised(self.place.path):
            yield from store.values(dataset)

    def asset_blocks(self, name: str) -> Iterator[bytes]:
        return self.read_asset(name)

    def settings(self) -> object:
        return self.config and self.config.model

    def objects_less_optimizer(self) -> object:
        def is_kept(path: bytes) -> bool:
            return path.lstrip(b"/").partition(b"/")[0] not in _TRAINING_GROUPS

        training = self.config and self.config.training
        if type(training) is dict:
            training = {k: v for k, v in training.items() if k not in keras_config.OPTIMIZER_KEYS}
        return keras_config.encode_form(training), self.layout._replace(
            groups=list(filter(is_kept, self.layout.groups)),
            forms=[form for form in self.layout.forms if is_kept(form[0])],
        )

    def faults(self) -> list[Problem]:
        return list(self.preset_faults)

    def notes(self) -> list[str]:
        on_code = keras_code.notes(self.config) if self.config else []
        on_name = [str(problem)] if (problem := misnamed(self.place)) else []
        on_paths = [WRITTEN_ON_WINDOWS] if self.layout.backslashed else []
        return [*on_name, *on_paths, *self.remarks, *on_code]

    def effects(self) -> list[Effect]:
        own = keras_code.effects(self.config) if self.config else []
        return sorted([*own, *self.pinned_effects])

    def outside_reads(self, by_keras: bool = True) -> list[Effect]:
        own = keras_code.file_reads(self.config) if self.config else []
        return own + [effect for effect in self.pinned_effects if effect.kind == FILE_READ]

    def stored_code(self) -> list[Effect]:
        return keras_code.stored_code(self.config) if self.config else []

    def summary(self) -> Summary:
        names = self.tensor_names()
        # Keras counts neither a lookup layer's vocabulary nor an adapter's rank.
        counted = (
            self.tensors[key]
            for key in self.computes_with()
            if not tensor_labels.is_lookup_state(names[key]) and key != LORA_RANK
        )
        parameters = sum(math.prod(t.shape) for t in counted if t.dtype != dtypes.STRING)
        if self.config is None:
            return Summary(parameters, *self.writer, weights_only=True)
        return Summary(
            parameters,
            *self.writer,
            inputs_of(self.config),
            outputs_of(self.config),
            generated_inputs=generated_inputs(self.config),
        )

    def details(self) -> list[str]:
        return list(config_lines(self.config)) if self.config else []

    def computes_with(self) -> list[bytes]:
        return [key for key in self.tensors if not tensor_labels.is_hdf5_bookkeeping(key)]

    def tensor_names(self) -> dict[bytes, str]:
        """For each key, a name such as `dense/kernel`."""
        layers = dict(tensor_labels.layer_paths(self.config.model)) if self.config else {}
        return tensor_labels.hdf5_names(self.tensors, self.legacy, layers)


def config_of(model: dict[str, Any], training: Any, what: str) -> Config:
    if not keras_classes.is_object(model):
        raise MalformedError(f"{what} describes no Keras model")
    return keras_config.canonical(model, training)
