"""Which weights a save did not write or a load did not restore, and the likely cause."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.layouts import legacy_of
from tf_fingerprint_ext.memory.matching import Digests, TensorMatcher
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.text import count, quoted, some

WEIGHTS_DIFFER = "weights-differ"
_OWN_FORMAT = ("save_own_variables", "load_own_variables", "save_assets", "load_assets")
_KEEP_IN_A_LIST = "Keep each layer in an attribute or a flat list of your own, and save again."


class Omissions(NamedTuple):
    certain: Sequence[Weight] = ()
    constants: Sequence[Weight] = ()  # They cannot be trained, so the code may set them.


def find_omissions(
    root: Any,
    digests: Digests,
    tensors: Mapping[bytes, TensorDigest],
    read: Callable[[], Model],
    before: Mapping[int, TensorDigest] | None = None,
) -> Omissions:
    """`before` has the digests from before a load into `root`, by the `id` of each variable."""
    known = before or {}
    kept = {weight for weight, now in digests.items() if known.get(id(weight.variable)) == now}
    matcher = TensorMatcher(tensors)
    # A tensor goes first to a weight that the load has changed.
    missing = matcher.match_all(sorted(digests, key=kept.__contains__), digests)
    missing = matcher.without_adapted(missing)
    converted = {w for w in missing if id(w.variable) in known and w not in kept}
    # A conversion can leave a part of its layer as it was, such as a bias of zeros.
    layers = {id(weight.layer) for weight in converted if weight.layer is not None}
    missing = [w for w in missing if w not in converted and id(w.layer) not in layers]
    if not missing:
        return Omissions()
    stored = read()
    missing = [weight for weight in missing if not matcher.match_cast(stored, digests[weight])]
    spare = matcher.unmatched(stored.computes_with())
    if not spare:  # The code may copy one stored weight into two.
        missing = [w for w in missing if w in kept or not _is_copy(w, digests[w], matcher)]
    if spare or stored.assets:
        # These loaders fail on a weight that they cannot fill, and convert older layouts.
        fills_all = bool(spare) and bool(legacy_of(stored) or kind_of(stored.place).by_tensorflow)
        own = _in_own_format(root)
        missing = [w for w in missing if w in kept or not (fills_all or id(w.variable) in own)]

    def is_certain(weight: Weight) -> bool:
        is_frozen = not getattr(weight.layer, "trainable", True)
        return weight.trainable or (weight in kept and (is_frozen or bool(spare)))

    certain = list(filter(is_certain, missing))
    # What cannot be trained is no constant if the rest of its layer was left out too.
    dropped = {id(weight.layer) for weight in certain if weight.layer is not None}
    certain = [w for w in missing if is_certain(w) or id(w.layer) in dropped]
    return Omissions(certain, [w for w in missing if not (is_certain(w) or id(w.layer) in dropped)])


def _is_copy(weight: Weight, digest: TensorDigest, matcher: TensorMatcher) -> bool:
    """Equal zeros or ones are chance, but other equal values are not."""
    value = held.value_of(weight.variable) if matcher.holds(digest) else None
    return value is not None and value.size > 1 and bool((value != value.flat[0]).any())


def _in_own_format(root: Any) -> set[int]:
    """The variables of the layers that decide for themselves how they are stored."""
    return {
        id(variable)
        for layer in held.layers_in(root)
        if getattr(layer, "quantization_mode", None) or _has_own_format(layer)
        for part in held.layers_in(layer)
        for variable in (*held.own_variables(part), *vars(part).values())
    }


def _has_own_format(layer: Any) -> bool:
    methods = (getattr(type(layer), name, None) for name in _OWN_FORMAT)
    return any(method and not held.is_from_keras(method) for method in methods)


def listed(weights: Sequence[Weight]) -> str:
    names = some([quoted(weight.name) for weight in weights], 10)
    return f"{count(len(weights), 'weight')} of the model: {names}"


def problems_of(
    root: Any, weights: Sequence[Weight], file: str, verb: str, otherwise: str = ""
) -> list[Problem]:
    """One problem for each likely cause. `otherwise` is the one for weights that Keras finds."""
    hidden = dict(_hiding_places(root)) if weights and held.is_keras(root) else {}
    by_cause = defaultdict(list)
    for weight in weights:
        by_cause[hidden.get(id(weight.layer)) or _cause(weight, otherwise)].append(weight)
    return [
        Problem(file, WEIGHTS_DIFFER, f"{verb} {listed(group)}", cause)
        for cause, group in by_cause.items()
    ]


def _cause(weight: Weight, otherwise: str) -> str:
    layer = weight.layer
    if held.is_keras3(layer) and not hasattr(weight.variable, "path"):
        return "Keras 3 does not save a `tf.Variable`. Make it with `add_weight`."
    if otherwise:
        return otherwise
    if layer is None:
        return "Keras saves only the variables of layers. Make each with `add_weight`."
    if _has_own_format(layer):
        name = quoted(type(layer).__name__)
        return f"Check `save_own_variables` and `load_own_variables` of the class {name}."
    return f"Keras probably does not find their layer, as in a nested list. {_KEEP_IN_A_LIST}"


def _hiding_places(root: Any) -> Iterator[tuple[int, str]]:
    """Keras 3 skips `_layers` when it saves, and finds a layer only by another attribute."""
    for owner in held.layers_in(root):
        if not held.is_keras3(owner) or hasattr(type(owner), "layers"):
            continue
        others = [value for name, value in vars(owner).items() if name != "_layers"]
        reached = {id(part) for part in held.contents(others)}
        cause = (
            f"The class {quoted(type(owner).__name__)} keeps layers in `self._layers`, which "
            f"Keras reserves and does not save. {_KEEP_IN_A_LIST}"
        )
        for child in owner._layers:
            if id(child) not in reached and held.is_keras(child):
                yield from ((id(part), cause) for part in held.layers_in(child))


def untaken(model: Any, digests: Digests, tensors: Mapping[bytes, TensorDigest]) -> list[bytes]:
    """The keys of the file's matrices for which the model has no layer. Keras skips them."""
    if not model.built or _in_own_format(model):
        return []
    in_memory = {digest.digest for digest in digests.values()}
    # A state that is no weight may be stored too, and a weight may have been cast.
    variables = [*model.variables, *(v for metric in model.metrics for v in metric.variables)]
    room = Counter(tuple(v.shape) for v in variables if hasattr(v, "assign"))
    matrices = {}
    for key, tensor in tensors.items():
        first = tensors.get(key.rpartition(b"vars/")[0] + b"vars/0")
        if first and first.shape and len(tensor.shape) > 1:  # An optimizer begins with its step.
            matrices[key] = tensor
    room.subtract(tuple(tensor.shape) for tensor in matrices.values())
    return [
        k for k, t in matrices.items() if t.digest not in in_memory and room[tuple(t.shape)] < 0
    ]


def learned_vocabularies(model: Any) -> list[str]:
    """The names of the lookup layers whose vocabulary is in no config."""
    layers = held.layers_in(model)
    outer = {id(vars(layer).get("_lookup_layer")): layer for layer in layers}
    return [
        outer.get(id(layer), layer).name
        for layer in layers
        if getattr(layer, "input_vocabulary", "") is None
        and hasattr(layer, "lookup_table")
        and layer.vocabulary_size() > layer._token_start_index()
    ]
