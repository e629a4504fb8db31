"""The five parts, the ID and the pin of a .keras file, an HDF5 file or a checkpoint."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tf_fingerprint_ext.fingerprint import CHECKPOINT, Fingerprint
from tf_fingerprint_ext.formats import keras_weights, wire
from tf_fingerprint_ext.formats.hdf5 import Hierarchy
from tf_fingerprint_ext.formats.keras_weights import Legacy
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import pin
from tf_fingerprint_ext.scheme.digests import FileDigest, TensorDigest, assets_digest, model_id
from tf_fingerprint_ext.scheme.encoding import Value, digest
from tf_fingerprint_ext.scheme.keras_config import Config, encode_form
from tf_fingerprint_ext.scheme.keras_names import may_be_automatic
from tf_fingerprint_ext.scheme.weights import weights_digest

Tensors = Mapping[bytes, TensorDigest]

# A pin covers each of these lists as if it were a file of this name.
LAYER_NAMES = "layer names"
VARIABLE_NAMES = "variable names"
# The `program` of a file of weights alone, and that of a checkpoint.
NO_PROGRAMS = (digest("keras program", encode_form(None)).hex(), digest("checkpoint program").hex())
_COUNTER = re.compile(rb"_([0-9]{1,9})(?=[_/]|\Z)")


class Layout(NamedTuple):
    """What Keras's loaders act on in an HDF5 file, besides the config and the values.

    The ID hashes these fields in this order, so never add one or move one.
    """

    groups: list[bytes]  # An empty group can hide another, or decide that a list is skipped.
    backslashed: list[bytes]  # Only Windows finds these datasets.
    forms: list[tuple[bytes, bytes]]  # For each dataset that is stored in an unusual way, how.
    layer_names: list[tuple[bytes, int]]  # `load_weights(by_name=True)` matches these.
    traits: list[bytes]  # What decides how a loader converts the weights of the older layout.


def layout_of(
    listing: Hierarchy, legacy: Legacy | None, config: Config | None, paths: Mapping[bytes, bytes]
) -> Layout:
    """`paths` has the dataset for each key."""
    forms = ((key, listing.datasets[path].form) for key, path in sorted(paths.items()))
    by_path = (path for key, path in paths.items() if not key.startswith(b"/"))
    binds_by_path = legacy is None or keras_weights.has_paths(listing)
    return Layout(
        groups=sorted(listing.groups - {b""}) if binds_by_path else [],
        backslashed=sorted(path for path in by_path if b"\\" in path),
        forms=[(key, form) for key, form in forms if form],
        layer_names=_layer_names(legacy, config) if legacy else [],
        traits=_traits(legacy) if legacy else [],
    )


def _automatic_names(legacy: Legacy, config: Config | None) -> list[bytes]:
    layers = config.layers if config else {}
    texts = {name: name.decode("utf-8", "surrogateescape") for name in legacy.layer_names}
    return [name for name, text in texts.items() if may_be_automatic(text, layers.get(text))]


def _layer_names(legacy: Legacy, config: Config | None) -> list[tuple[bytes, int]]:
    """A name that Keras cannot have made up counts in full."""
    automatic = _automatic_names(legacy, config)
    stems = dict(zip(automatic, without_counters(automatic), strict=True))
    return [stems.get(name, (name, 0)) for name in legacy.layer_names]


def pinned_layer_names(legacy: Legacy | None, config: Config | None) -> dict[str, FileDigest]:
    """The ID ignores counters, but `by_name=True` uses them, so the pin covers the full names."""
    if legacy is None or not _automatic_names(legacy, config):
        return {}
    return {LAYER_NAMES: _as_file(legacy.layer_names)}


def pinned_variable_names(graph: view.TrackableObjectGraph | None) -> dict[str, FileDigest]:
    """TF1's Saver matches counters too."""
    names = [] if graph is None else _full_names(graph)
    return {VARIABLE_NAMES: _as_file(names)} if any(names) else {}


def _as_file(names: list[bytes]) -> FileDigest:
    return FileDigest(sum(map(len, names)), digest("pinned names", names))


def with_pin(fingerprint: Fingerprint, pinned: Mapping[str, FileDigest]) -> Fingerprint:
    return replace(fingerprint, _beyond_id=pin.beyond_id(pinned))


def _traits(legacy: Legacy) -> list[bytes]:
    """Keras 2 reorders the weights of Keras 1, and used to flip the kernels of Theano."""
    holds = {
        b"by order": True,
        b"keras 1": legacy.keras_version in (None, b"1"),
        b"no backend": legacy.backend is None,
        b"no model_weights": legacy.model_config is not None and not legacy.holder,
        b"theano": legacy.backend == b"theano",
    }
    return [trait for trait, is_true in holds.items() if is_true]


def keras_fingerprint(
    kind: str,
    config: Config | None,
    layout: Layout,
    tensors: Tensors,
    assets: Mapping[str, FileDigest],
) -> Fingerprint:
    return _fingerprint(
        kind,
        program=digest("keras program", encode_form(config and config.model)),
        signatures=digest("keras signatures", encode_form(config and config.interface)),
        objects=digest("keras objects", encode_form(config and config.training), *layout),
        weights=weights_digest(tensors),
        assets=assets_digest(assets),
    )


def _object_graph(graph: view.TrackableObjectGraph | None) -> Value:
    """TF1's Saver restores a TF2 checkpoint by `full_name`, so those names count as well."""
    if graph is None:
        return []
    nodes: list[Value] = [
        [[wire.rest(a, "full_name") for a in node.attributes], wire.rest(node, "attributes")]
        for node in graph.nodes
    ]
    return [nodes, without_counters(_full_names(graph)), wire.unknown(graph)]


def _full_names(graph: view.TrackableObjectGraph) -> list[bytes]:
    return [attribute.full_name for node in graph.nodes for attribute in node.attributes]


def checkpoint_fingerprint(
    graph: view.TrackableObjectGraph | None, tensors: Tensors, assets: Mapping[str, FileDigest]
) -> Fingerprint:
    return _fingerprint(
        CHECKPOINT,
        program=digest("checkpoint program"),
        signatures=digest("checkpoint signatures"),
        objects=digest("checkpoint objects", _object_graph(graph)),
        weights=weights_digest(tensors),
        assets=assets_digest(assets),
    )


def _fingerprint(kind: str, **digests: bytes) -> Fingerprint:
    parts: dict[str, Any] = {part: value.hex() for part, value in digests.items()}
    return Fingerprint(model_id(parts, kind), kind=kind, **parts)


def without_counters(names: Sequence[bytes]) -> list[tuple[bytes, int]]:
    """Each name's stem, and its rank among the distinct names that have this stem.

    So `dense, dense_1` equals `dense_9, dense_10`, but not `dense_1, dense`.
    """
    ranked: dict[bytes, tuple[bytes, int]] = {}
    taken: dict[bytes, int] = {}
    for stem, _, name in sorted(map(_split, set(names))):
        taken[stem] = taken.get(stem, -1) + 1
        ranked[name] = (stem, taken[stem])
    return [ranked[name] for name in names]


def _split(name: bytes) -> tuple[bytes, list[tuple[int, int]], bytes]:
    """Splits `a_2/b_1` into the stem `a/b` and its counters, as a key to sort names by.

    Each counter goes with its place in the stem, negated. So `a/b_1` sorts before `a_2/b`, as the
    word `a` without a counter was made before `a_2`.
    """
    stem, *rest = _COUNTER.split(name)
    counters = []
    for counter, text in zip(rest[::2], rest[1::2], strict=True):
        counters.append((-len(stem), int(counter)))
        stem += text
    return stem, counters, name
