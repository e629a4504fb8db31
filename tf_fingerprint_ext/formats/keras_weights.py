"""Where Keras's loaders look for each weight in an HDF5 file, or in several shards."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.errors import LimitError, MalformedError, UnsupportedError
from tf_fingerprint_ext.formats import keras_json
from tf_fingerprint_ext.formats.hdf5 import Hierarchy, text_attribute
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted

VARS = b"vars"
LORA_RANK = b"lora/vars/rank"  # KerasHub reads this first, in an adapter.
_MODEL_WEIGHTS = b"model_weights"
_TOP_LEVEL = b"top_level_model_weights"
_OPTIMIZER = b"optimizer_weights"
_OLD_LAYERS = b"_layer_checkpoint_dependencies"  # Keras 3 tries this in place of `layers`.


@dataclass(frozen=True)
class Legacy:
    """What the loaders of the older layout read, which binds weights by their order."""

    holder: bytes  # The group with the list of layers.
    paths: dict[bytes, bytes]  # For each position, such as `/layer/0/1`, the dataset.
    layer_names: list[bytes]  # Of the layers that have weights.
    keras_version: bytes | None
    backend: bytes | None
    model_config: bytes | None
    training_config: bytes | None


def is_keras(file: Any) -> bool:
    """Whether one of the loaders of Keras or KerasHub would find anything in the open file."""
    return _has_weights(file) or _has_rank(file)


def is_adapter(file: Any) -> bool:
    """Whether it holds a LoRA adapter of KerasHub's, and nothing that Keras itself loads."""
    return not _has_weights(file) and _has_rank(file)


def _has_rank(file: Any) -> bool:
    """Each step must be a hard link, since a look-up would follow any other out of the file."""
    import h5py

    found = file
    for step in LORA_RANK.decode().split("/"):
        if not isinstance(found, h5py.Group):
            return False
        if not isinstance(found.get(step, getlink=True), h5py.HardLink):
            return False
        found = found[step]
    return True


def _has_weights(file: Any) -> bool:
    if _lists_layers(file) or "model_config" in file.attrs:
        return True
    if any(map(file.id.links.exists, (VARS, b"layers", _OLD_LAYERS, _MODEL_WEIGHTS))):
        return True
    _require_readable_index(file)
    return False


def _require_readable_index(file: Any) -> None:
    """A look-up in a damaged index finds nothing, so only going through it shows the damage."""
    finds_groups = all(file.id.links.exists(name) for name in file.id)
    if not finds_groups or not all(file.attrs.get_id(name) for name in file.attrs):
        raise MalformedError("the list of its groups is garbled")


def has_paths(listing: Hierarchy) -> bool:
    """Whether the file has the newer layout, which binds weights by their paths."""
    return any(group.rpartition(b"/")[2] == VARS for group in listing.groups)


def _weight_paths(file: Any, listing: Hierarchy, owner: bytes, prefix: bytes) -> dict[bytes, bytes]:
    """The datasets that the group `owner` lists, each under `prefix` and its position."""
    if owner not in listing.groups:
        raise MalformedError(f"the layer {quoted(owner)} is listed, but missing")
    paths = {}
    for number, name in enumerate(_names(file[owner or b"/"], "weight_names")):
        path = _join(owner, name)
        if path not in listing.datasets:
            raise MalformedError(f"the weight {quoted(path)} is listed, but missing")
        paths[b"%b/%d" % (prefix, number)] = path
    return paths


def _require_few_enough(paths: Mapping[bytes, bytes]) -> None:
    if len(paths) > limits.DATASETS:
        raise LimitError("the number of its weights", limits.DATASETS)


def read_legacy(file: Any, listing: Hierarchy) -> Legacy | None:
    """None if the file does not have the older layout."""
    at_root, in_group = _lists_layers(file), _MODEL_WEIGHTS in listing.groups
    config = _text(file, "model_config")
    if not at_root and not in_group and config is None:
        return None
    if at_root and in_group:
        raise UnsupportedError("it holds two lists of layers, and the loaders would pick either")
    holder = _MODEL_WEIGHTS if in_group else b""
    group = file[holder or b"/"]
    paths: dict[bytes, bytes] = {}
    layer_names: list[bytes] = []
    for name in _names(group, "layer_names"):
        prefix = b"/layer/%d" % len(layer_names)
        if weights := _weight_paths(file, listing, _join(holder, name), prefix):
            paths |= weights
            layer_names.append(name)
        _require_few_enough(paths)
    for prefix, owner in ((b"/model", _join(holder, _TOP_LEVEL)), (b"/optimizer", _OPTIMIZER)):
        if owner in listing.groups:
            paths |= _weight_paths(file, listing, owner, prefix)
    _require_few_enough(paths)
    version, backend = _text(group, "keras_version"), _text(group, "backend")
    training = _text(file, "training_config")
    return Legacy(holder, paths, layer_names, version, backend, config, training)


def _lists_layers(group: Any) -> bool:
    return "layer_names" in group.attrs or "layer_names0" in group.attrs


def _join(group: bytes, name: bytes) -> bytes:
    """As HDF5 resolves a name."""
    whole = name if name.startswith(b"/") else group + b"/" + name
    return b"/".join(part for part in whole.split(b"/") if part not in (b"", b"."))


def _as_bytes(value: Any, attribute: str) -> bytes:
    if isinstance(value, str):
        return value.encode("utf-8", "surrogateescape")
    if isinstance(value, bytes):
        return bytes(value)
    raise MalformedError(f"its attribute {attribute} is not text")


def _text(group: Any, attribute: str) -> bytes | None:
    if attribute not in group.attrs:
        return None
    return _as_bytes(text_attribute(group, attribute), attribute)


def _names(group: Any, attribute: str) -> list[bytes]:
    """Keras splits a list that is too long for one attribute over `NAME0`, `NAME1` and so on."""
    attributes = group.attrs
    numbered = (f"{attribute}{number}" for number in itertools.count())
    chunks = [attribute] if attribute in attributes else numbered
    names: list[bytes] = []
    for chunk in itertools.takewhile(attributes.__contains__, chunks):
        names += (_as_bytes(name, attribute) for name in text_attribute(group, chunk))
        if len(names) > limits.DATASETS:
            raise LimitError(f"the length of its list {attribute}", limits.DATASETS)
    return names


def bound_paths(listing: Hierarchy, legacy: Legacy | None) -> dict[bytes, bytes]:
    """Maps each weight's position, its path, or both, to its dataset. Either loader may be used."""
    by_order = legacy.paths if legacy else {}
    listed = set(by_order.values())
    by_path = [p for p in listing.datasets if p not in listed or VARS in p.split(b"/")]
    keys = {path.replace(b"\\", b"/"): path for path in by_path}  # Keras 2 on Windows.
    if len(keys) < len(by_path) or any(key.startswith(b"/") for key in keys):
        raise UnsupportedError("it has a path both with slashes and with backslashes")
    return {**by_order, **keys}


def read_shard_map(text: bytes) -> dict[bytes, list[str]]:
    """For each group in a .weights.json file, the shards that hold its datasets."""
    weight_map = keras_json.parse_object(text, "the list of shards").get("weight_map")
    if not isinstance(weight_map, dict):
        raise MalformedError("it has no weight_map")
    groups = {}
    for group, shards in weight_map.items():
        names = shards if isinstance(shards, list) else [shards]
        if not (group.startswith("/") and group.endswith("/vars") and names):
            raise UnsupportedError(f"{quoted(group)} in its weight_map is not a group of weights")
        for name in names:
            if not isinstance(name, str) or name in ("", ".", "..") or set(name) & set("/\\\0"):
                raise UnsupportedError(f"the shard {quoted(str(name))} does not lie beside it")
        groups[group[1:].encode("utf-8", "surrogatepass")] = names
    return groups


def first_shard(index_name: str) -> str:
    """The loader opens this file whether the map lists it or not."""
    return index_name.rpartition(".")[0].replace(".weights", "") + "_00000.weights.h5"


def misplaced(
    groups: Mapping[bytes, list[str]], listings: Mapping[str, Hierarchy]
) -> Iterator[tuple[str, str]]:
    """Each shard that disagrees with the map, and how. The loader's choice would then be luck."""
    seen: set[bytes] = set()
    filled: set[tuple[str, bytes]] = set()
    for shard, listing in listings.items():
        if _OLD_LAYERS in listing.groups:
            yield shard, f"holds {quoted(_OLD_LAYERS)}, which the list of shards cannot lead to"
        for path in listing.datasets:
            group = _vars_group_of(path)
            if path in seen or shard not in groups.get(group, ()):
                yield shard, f"holds {quoted(path)}, which the list of shards puts elsewhere"
            seen.add(path)
            filled.add((shard, group))
    for group, shards in groups.items():
        for shard in shards:
            if (shard, group) not in filled:
                yield shard, f"lacks {quoted(group)}, which the list of shards puts there"


def _vars_group_of(path: bytes) -> bytes:
    """`layers/dense/vars` for `layers/dense/vars/0`."""
    owner = itertools.takewhile(lambda name: name != VARS, path.split(b"/"))
    return _join(b"/".join(owner), VARS)
