"""Words each way in which a model differs from its file, with the likely cause and the remedy."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.memory import layouts
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.layouts import Misbinding
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.text import count, quoted, some

WEIGHTS_DIFFER = "weights-differ"
UNMATCHED = "The checkpoint has nothing under their attributes' names. Compare the two objects."
MAY_BE_HARMLESS = (
    "This does no harm if the code sets them to constants, or if only training uses them."
)
_KEEP_IN_A_LIST = "Keep each layer in an attribute or a flat list of your own, and save again."


def listed(weights: Sequence[Weight]) -> str:
    names = some([quoted(weight.name) for weight in weights], 10)
    return f"{count(len(weights), 'weight')} of the model: {names}"


def _names(names: Sequence[str]) -> str:
    return some([quoted(name) for name in names])


def tensor_names(stored: Model, keys: Sequence[bytes]) -> str:
    names = stored.tensor_names()
    return some([quoted(names.get(key, key)) for key in keys])


def left_out(
    root: Any, weights: Sequence[Weight], file: str, verb: str, default_cause: str = ""
) -> list[Problem]:
    """One problem for each likely cause. `default_cause` is that for weights which Keras finds."""
    if not weights:
        return []
    hidden = _causes_of_hidden_layers(root)
    by_cause = defaultdict(list)
    for weight in weights:
        cause = hidden.get(id(weight.layer)) or _cause(weight, default_cause)
        by_cause[cause].append(weight)
    return [
        Problem(file, WEIGHTS_DIFFER, f"{verb} {listed(group)}", cause)
        for cause, group in by_cause.items()
    ]


def _cause(weight: Weight, default_cause: str) -> str:
    if weight.is_plain_tf_variable and not weight.trainable:
        return "Keras 3 does not save a `tf.Variable`. Make it with `add_weight` to keep its value."
    if weight.is_plain_tf_variable:
        return (
            "Keras 3 does not save a `tf.Variable`. Make it with `add_weight`, or give a constant "
            "`trainable=False` and set it in `__init__` or `build`."
        )
    if weight.is_untracked:
        return (
            f"Keras does not look for weights inside other objects or functions. {_KEEP_IN_A_LIST}"
        )
    if default_cause:
        return default_cause
    if weight.layer is None:
        return "Keras saves only the variables of layers. Make each with `add_weight`."
    if layouts.has_own_format(weight.layer):
        name = quoted(type(weight.layer).__name__)
        return f"Check `save_own_variables` and `load_own_variables` of the class {name}."
    return f"Keras probably does not find their layer, as in a nested list. {_KEEP_IN_A_LIST}"


def _causes_of_hidden_layers(root: Any) -> dict[int, str]:
    """By the `id` of each layer that is only in `_layers`, which Keras 3 skips when it saves."""
    causes = {}
    for owner in held.layers_in(root):
        if not held.is_keras3(owner) or hasattr(type(owner), "layers"):
            continue
        others = [value for name, value in vars(owner).items() if name != "_layers"]
        reached = {id(part) for part in held.contents(others)}
        for child in owner._layers:
            if id(child) in reached or not held.is_keras(child):
                continue
            for layer in held.layers_in(child):
                causes[id(layer)] = (
                    f"The class {quoted(type(owner).__name__)} keeps layers in `self._layers`, "
                    f"which Keras reserves and does not save. {_KEEP_IN_A_LIST}"
                )
    return causes


def unused(file: str, stored: Model, keys: Sequence[bytes]) -> Problem:
    cause = f"holds {tensor_names(stored, keys)}, which the model has no variable for"
    remedy = (
        "Check that `get_config` gives every argument of a custom layer, and that `build` or "
        "`build_from_config` builds every sublayer. Or make the model in code, call it on a batch "
        "and use `load_weights`, with `skip_mismatch=True` if you want only a part of the file."
    )
    return Problem(file, WEIGHTS_DIFFER, cause, remedy)


def misbound(file: str, pairs: Sequence[Misbinding]) -> Problem:
    shown = some([f"{quoted(pair.stored)} goes to {quoted(pair.live)}" for pair in pairs])
    cause = f"binds weights by position, and the names differ: {shown}"
    remedy = (
        "Build the layers in the order of the save. For a legacy .h5 file, also set `trainable` as "
        "it was then, since freezing reorders the weights of a nested model, or use `by_name=True`."
    )
    return Problem(file, WEIGHTS_DIFFER, cause, remedy)


def stale(file: str, layers: Sequence[str]) -> Problem:
    cause = f"does not match {_names(layers)}, which computes with a stale copy of its weights"
    remedy = (
        "Call `finalize_state()` on each such layer after its weights are set. If a load sets "
        'them, first load under `tfe.mode("warn")`.'
    )
    return Problem(file, WEIGHTS_DIFFER, cause, remedy)


def unsaved_vocabulary(file: str, layers: Sequence[str]) -> Problem:
    cause = f"does not hold the vocabulary of {_names(layers)}"
    remedy = "Save the whole model as a .keras file, or give the layer `vocabulary=`."
    return Problem(file, WEIGHTS_DIFFER, cause, remedy)


def other_vocabulary(file: str, layers: Sequence[str]) -> Problem:
    cause = f"holds another vocabulary than {_names(layers)} has"
    remedy = "`load_weights` restores no vocabulary. Use `load_model`, or first set the vocabulary."
    return Problem(file, WEIGHTS_DIFFER, cause, remedy)


def garbled_vocabulary(file: str, layers: Sequence[str]) -> Problem:
    cause = f"would load with another vocabulary for {_names(layers)}"
    remedy = (
        "Keras stores one token on each line, so no token may have a line break in it, and the "
        "last may not be empty. Give the layer `vocabulary=`, which is stored in the config."
    )
    return Problem(file, WEIGHTS_DIFFER, cause, remedy)


def unsaved_bins(file: str, layers: Sequence[str]) -> Problem:
    cause = f"does not hold the bin boundaries of {_names(layers)}"
    remedy = "Give the layer `bin_boundaries=`, or save a whole model that has it in its config."
    return Problem(file, WEIGHTS_DIFFER, cause, remedy)


def other_numbers(file: str, layers: Sequence[str]) -> Problem:
    cause = f"holds other bin boundaries or statistics than {_names(layers)} has"
    remedy = "`load_weights` does not read the config. Use `load_model`, or first set them."
    return Problem(file, WEIGHTS_DIFFER, cause, remedy)


def unused_factors(file: str, layer_count: int) -> Problem:
    cause = f"holds factors for {count(layer_count, 'layer')} in which LoRA is not enabled"
    remedy = "First call `enable_lora` with the `target_layer_names` of the saved backbone."
    return Problem(file, WEIGHTS_DIFFER, cause, remedy)


def outside_adapter(file: str, weights: Sequence[Weight]) -> Problem:
    remedy = (
        "An adapter holds only the LoRA factors, and `enable_lora` leaves biases trainable. Save "
        "the whole model, or set `trainable = False` on those weights before you train."
    )
    return Problem(file, WEIGHTS_DIFFER, f"lacks the training of {listed(weights)}", remedy)
