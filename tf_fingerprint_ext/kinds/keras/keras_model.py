"""A model of the kind `keras` or `hdf5`, once it has been read."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.effects import keras_code
from tf_fingerprint_ext.errors import MalformedError, Problem, problems_raised
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.formats.hdf5 import Dataset
from tf_fingerprint_ext.formats.keras_weights import LORA_RANK, Legacy
from tf_fingerprint_ext.kinds import tensor_labels
from tf_fingerprint_ext.kinds.keras import layer_lines
from tf_fingerprint_ext.kinds.keras.datasets import Store
from tf_fingerprint_ext.kinds.keras.sniffing import misnamed
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.models.summary import Summary
from tf_fingerprint_ext.scheme import keras_classes, keras_config
from tf_fingerprint_ext.scheme.keras_config import Config
from tf_fingerprint_ext.scheme.other_ids import Layout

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
    datasets: dict[bytes, tuple[Store, Dataset]]  # By key.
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
        return keras_config.as_value(training), self.layout._replace(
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
            layer_lines.inputs_of(self.config),
            layer_lines.outputs_of(self.config),
            generated_inputs=layer_lines.generated_inputs(self.config),
        )

    def details(self) -> list[str]:
        return list(layer_lines.config_lines(self.config)) if self.config else []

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
