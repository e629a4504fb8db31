"""For the tensors of Keras files and checkpoints: names to show, and which are only bookkeeping.

Neither decides an ID, so both may be improved at will.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.formats.keras_weights import Legacy
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.scheme.keras_names import Name, layers_of, settings_of

# Keras stores a layer's weights by number. For each kind of layer and count, what they are.
_WEIGHT_NAMES = [
    (re.compile(pattern), names.split())
    for pattern, names in [
        (r"separable_conv.*", "depthwise_kernel pointwise_kernel bias"),
        (r"separable_conv.*", "depthwise_kernel pointwise_kernel"),
        (r"(.*_)?(dense|conv[123]_?d.*)", "kernel bias"),
        (r"(.*_)?(dense|conv[123]_?d.*)", "kernel"),
        (r"embedding", "embeddings"),
        (r"batch_normalization", "gamma beta moving_mean moving_variance"),
        (r"(layer|group)_normalization", "gamma beta"),
        (r"normalization", "mean variance count"),
        (r"(.*_)?cell", "kernel recurrent_kernel bias"),
        (r"(.*_)?cell", "kernel recurrent_kernel"),
    ]
]
_LISTS = ("layers", "_layer_checkpoint_dependencies")
_BOOKKEEPING = re.compile(
    r"(.*_)?(optimizers?|metrics?|tracker|seed_generators?|random_generator)|_compile_loss"
    r"|_metrics_.*|compiled_loss|keras_api|\.OPTIMIZER_SLOT"
)
_COUNTERS = re.compile(r"save_counter|(global_)?step|epoch|_?(train|test|predict)_counter")
_TF1_SLOTS = re.compile(
    r".*/(Adam|AdamW|Adadelta|Adagrad|Ftrl|Momentum|RMSProp|adam_[mv])(_[0-9]+)?"
    r"|(.*/)?(global_step|beta[12]_power(_[0-9]+)?)"
)
_OF_A_LOOKUP = re.compile(r"idf_weights|token_(document_)?counts|num_documents|\w+_vocabulary")
_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


def _text(key: bytes) -> str:
    return key.decode("utf-8", "backslashreplace")


def hdf5_names(
    keys: Collection[bytes], legacy: Legacy | None, layers: Mapping[str, str]
) -> dict[bytes, str]:
    """`layers` has the names of layers by the path of their group."""
    counts = Counter(key.rpartition(b"/")[0] for key in keys)
    return {
        key: _legacy_name(key, legacy)
        if legacy and key in legacy.paths
        else _path_name(_text(key), counts[key.rpartition(b"/")[0]], layers)
        for key in keys
    }


def _legacy_name(key: bytes, legacy: Legacy) -> str:
    path = _text(legacy.paths[key]).removeprefix("model_weights/").removesuffix(":0")
    first, _, rest = path.partition("/")
    _, repeated, tail = f"/{rest}".partition(f"/{first}/")
    return f"{first}/{tail}" if repeated else path.replace("optimizer_weights", "optimizer")


def _path_name(path: str, count: int, layers: Mapping[str, str]) -> str:
    owner, mark, number = f"/{path}".rpartition("/vars/")
    if not mark:
        return path
    steps = owner.split("/")[1:]
    kind = re.sub(r"_[0-9]+$", "", steps[-1]) if steps else ""
    names = next((n for kinds, n in _WEIGHT_NAMES if len(n) == count and kinds.fullmatch(kind)), [])
    shown = [
        layers.get("/".join(steps[: i + 1]), step)
        for i, step in enumerate(steps)
        if step not in _LISTS
    ]
    by_number = {str(i): name for i, name in enumerate(names)}
    return "/".join([*shown, by_number.get(number, number)])


def layer_paths(model: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The path of each layer's group, and the layer's name."""
    for path, layer in layers_by_path(model):
        name = settings_of(layer).get("name")
        if type(name) is Name:
            yield path, name.shown


def layers_by_path(model: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Keras names a layer's group for its class and a counter, whatever the layer's own name."""
    layers = layers_of(model) or []
    seen: Counter[str] = Counter()
    for layer in layers:
        stem = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", layer["class_name"].rpartition(">")[2])
        stem = re.sub(r"([a-z])([A-Z])", r"\1_\2", stem).lower()
        if str(layer.get("module")).startswith("keras.src.ops"):
            continue
        path = f"{prefix}layers/{stem}" + (f"_{seen[stem]}" if seen[stem] else "")
        seen[stem] += 1
        yield path, layer
        yield from layers_by_path(layer, path + "/")


def is_hdf5_bookkeeping(key: bytes) -> bool:
    """Whether the tensor belongs to an optimizer, a metric or a seed generator."""
    steps = _text(key).split("/")
    if not steps[0]:  # A position in the older layout.
        return steps[1] == "optimizer"
    attributes = (
        step for above, step in zip(["", *steps], steps[:-1], strict=False) if above not in _LISTS
    )
    return steps[0] == "optimizer_weights" or any(map(_BOOKKEEPING.fullmatch, attributes))


def is_lookup_state(name: str) -> bool:
    """Whether a lookup layer keeps this tensor, which an export turns into a constant or drops."""
    return any(map(_OF_A_LOOKUP.fullmatch, name.split("/")))


def checkpoint_name(key: bytes) -> str:
    return _text(key).removesuffix(_VALUE)


def is_checkpoint_bookkeeping(key: bytes, tensor: TensorDigest) -> bool:
    text = _text(key)
    if "/.ATTRIBUTES/" not in text:
        return _TF1_SLOTS.fullmatch(text) is not None
    path, _, attribute = text.partition("/.ATTRIBUTES/")
    steps = path.split("/")
    if attribute == "OBJECT_CONFIG_JSON" or attribute.startswith("ITERATOR"):
        return True
    # A key is the shortest path to its variable, which in Keras 3 can lead through the optimizer.
    if steps[-2:-1] == ["_trainable_variables"]:
        return False
    # A layer's own weight may be called `step` too, such as the step size of a quantizer.
    if _COUNTERS.fullmatch(steps[-1]) and dtypes.is_integer(tensor.dtype) and not tensor.shape:
        return True
    return any(map(_BOOKKEEPING.fullmatch, steps))
