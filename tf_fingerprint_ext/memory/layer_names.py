"""Tells from their names whether layers that are bound by position got each other's weights."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import hdf5
from tf_fingerprint_ext.kinds import tensor_labels
from tf_fingerprint_ext.kinds.keras.keras_model import KerasModel
from tf_fingerprint_ext.memory import stored_paths
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.stored_paths import StoredPaths
from tf_fingerprint_ext.scheme.keras_names import split_automatic, split_counter


class Binding(NamedTuple):
    """A layer in memory, and the name of the stored layer whose weights it gets."""

    stored_name: str
    layer: Any

    @property
    def is_automatic(self) -> bool:
        """Whether Keras made up both names, which then only tell when each layer was made."""
        config = {"class_name": type(self.layer).__name__, "config": {}}
        return all(split_automatic(name, config) for name in (self.stored_name, self.layer.name))


def ranked(names: Sequence[str]) -> list[tuple[str, int]]:
    """Replaces each counter by its rank, which is the same in every build of a model."""
    parts = [split_counter(name) for name in names]
    seen: Counter[str] = Counter()
    ranks = {}
    for stem, number in sorted(set(parts)):
        ranks[stem, number] = stem, seen[stem]
        seen[stem] += 1
    return [ranks[part] for part in parts]


def differing(bindings: Sequence[Binding]) -> list[Binding]:
    """Those whose two names differ by more than a new build explains."""
    ours = ranked([binding.layer.name for binding in bindings])
    theirs = ranked([binding.stored_name for binding in bindings])
    found = []
    for binding, our_name, their_name in zip(bindings, ours, theirs, strict=True):
        if our_name != their_name and binding.stored_name != binding.layer.name:
            found.append(binding)
    return found


def swapped(
    owner: Any, bindings: Sequence[Binding], is_named_by_file: bool = False
) -> list[Binding]:
    """Only layers with equal shapes can take each other's place.

    Automatic names count only for parallel branches of a graph, since the order in which a chain
    of layers was made says nothing. They all count if the model got its names from this file.
    """
    if all(binding.stored_name == binding.layer.name for binding in bindings):
        return []
    depths = _depths(owner)
    rivals: dict[object, list[Binding]] = defaultdict(list)
    for binding in bindings:
        if is_named_by_file or not binding.is_automatic:
            rivals[_shapes(binding.layer), None].append(binding)
        elif id(binding.layer) in depths:
            rivals[_shapes(binding.layer), depths[id(binding.layer)]].append(binding)
    found = []
    for group in rivals.values():
        if _differ_in_order(group):
            found += differing(group)
    return found


def _depths(model: Any) -> dict[int, int]:
    """By the `id` of each layer of a Functional model, how far it is from the outputs."""
    depths = {}
    for depth, nodes in (getattr(model, "_nodes_by_depth", None) or {}).items():
        for node in nodes:
            layer = node.operation if held.is_keras3(model) else node.layer
            depths[id(layer)] = depth
    return depths


def _shapes(layer: Any) -> tuple[str, ...]:
    """In no order of the layer's, since freezing changes that."""
    shapes = []
    for part in held.layers_in(layer):
        variables = filter(held.is_variable, held.own_variables(part))
        shapes += [str(variable.shape) for variable in variables]
    return tuple(sorted(shapes))


def _differ_in_order(bindings: Sequence[Binding]) -> bool:
    """Only the names that both sides have count, since any other layer may have been renamed."""
    ours = ranked([binding.layer.name for binding in bindings])
    theirs = ranked([binding.stored_name for binding in bindings])
    shared = set(ours).intersection(theirs)
    our_order = [name for name in ours if name in shared]
    their_order = [name for name in theirs if name in shared]
    return our_order != their_order


def swapped_by_path(model: Any, stored: KerasModel) -> list[Binding]:
    """A .keras or .weights.h5 file binds the layers of each list by their class and position."""
    lists = _filled_lists(model, stored)
    paths: list[str] = []
    for _, layers in lists:
        paths += layers
    names = _stored_names(stored, paths)
    found = []
    for owner, layers in lists:
        bindings = [Binding(names[path], layer) for path, layer in layers.items() if path in names]
        found += swapped(owner, bindings)
    return found


def _filled_lists(model: Any, stored: KerasModel) -> list[tuple[Any, dict[str, Any]]]:
    """Each list with several layers that the file has weights for: its owner, and them by path."""
    paths = StoredPaths(model)
    filled = set()
    containers = {}
    for path in {stored_paths.owner_of(key) for key in stored.tensors}:
        steps, parts = stored_paths.steps_of(path), paths.along(path)
        for depth in range(1, len(parts) - 1):
            if stored_paths.is_container(parts[depth]) and held.is_layer(parts[depth + 1]):
                containers["/".join(steps[:depth])] = parts[depth - 1], parts[depth]
                filled.add("/".join(steps[: depth + 1]))
    lists = []
    for path, (owner, container) in sorted(containers.items()):
        items = {f"{path}/{group}": item for group, item in paths.items_of(container).items()}
        layers = {at: item for at, item in items.items() if at in filled}
        if len(layers) > 1:
            lists.append((owner, layers))
    return lists


def _stored_names(stored: KerasModel, paths: Collection[str]) -> dict[str, str]:
    """From the config, or else from the groups, in which Keras has put them since 3.6."""
    names = dict(tensor_labels.layer_paths(stored.config.model)) if stored.config else {}
    unnamed = [path for path in paths if path not in names]
    if not unnamed:
        return names
    shards = {id(shard): shard for shard, _ in stored.datasets.values()}
    for shard in shards.values():
        # No loader reads these names, so one that is garbled is no damage.
        with contextlib.suppress(MalformedError), hdf5.opened(shard.window) as file:
            for path in unnamed:
                group = file.get(f"{path}/vars")
                if group is not None and "name" in group.attrs:
                    names[path] = str(hdf5.text_attribute(group, "name"))
    return names
