"""Compares how two Keras files, or two checkpoints, bind their weights to a model."""

from collections.abc import Iterable, Iterator

from tf_fingerprint_ext.comparison.changes import Change
from tf_fingerprint_ext.models.checkpoint import Checkpoint
from tf_fingerprint_ext.models.keras_model import KerasModel
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.support.text import printable, some


def _listed(names: Iterable[bytes]) -> str:
    return some([printable(name) for name in names]) or "none"


def compare_layouts(old: KerasModel, new: KerasModel) -> Iterator[Change]:
    was, now = old.layout, new.layout
    # Adding or removing a layer moves all of this, and is reported by itself.
    follows = old.fingerprint.program != new.fingerprint.program

    def change(what: str, incidental: bool = False) -> Change:
        return Change("objects", "changed", "weights file", what, incidental=incidental)

    if was.traits != now.traits:
        yield change(f"layout {_listed(was.traits)} -> {_listed(now.traits)}")
    if bool(was.backslashed) != bool(now.backslashed):
        yield change(f"paths {'now' if now.backslashed else 'no longer'} have backslashes")
    else:
        for verb, one, other in (("removed", was, now), ("added", now, was)):
            if groups := sorted(set(one.groups).difference(other.groups)):
                yield change(f"groups {verb}: {_listed(groups)}", follows)
        if was.backslashed != now.backslashed:
            yield change("other paths have backslashes", follows)
    if stored := sorted({key for key, _ in set(was.forms) ^ set(now.forms)}):
        yield change(f"stored in another byte order or type: {_listed(stored)}", follows)
    if was.layer_names != now.layer_names and old.legacy and new.legacy:
        names = old.legacy.layer_names, new.legacy.layer_names
        what = (
            f"layer names, which by_name=True matches: {_listed(names[0])} -> {_listed(names[1])}"
        )
        yield change(what, follows)


def compare_object_graphs(old: Checkpoint, new: Checkpoint) -> Iterator[Change]:
    if old.fingerprint.objects == new.fingerprint.objects:
        return
    if old.graph is None or new.graph is None:
        kind = "added" if old.graph is None else "removed"
        yield Change("objects", kind, "checkpoint", f"object graph {kind}: one binds by name")
        return
    was, now = _edges(old.graph), _edges(new.graph)
    changes = [Change("objects", "removed", path, "removed") for path in _tops(was, now)]
    changes += (Change("objects", "added", path, "added") for path in _tops(now, was))
    if not changes:
        changes += (
            Change("objects", "rewired", path, f"was {was[path]}, and is now {now[path]}")
            for path in was
            if was[path] != now[path]
        )
    what = "its objects have other names, slots or keys, or another order"
    yield from changes or [Change("objects", "changed", "checkpoint", what)]


def _edges(graph: view.TrackableObjectGraph) -> dict[str, str]:
    """For each attribute, the first path that reaches the object to which it leads."""
    first, edges, pending = {0: ""}, {}, [0] if graph.nodes else []
    for node in pending:
        for child in graph.nodes[node].children:
            path = f"{first[node][-200:]}/{printable(child.local_name)}".removeprefix("/")
            if child.node_id not in first and 0 <= child.node_id < len(graph.nodes):
                first[child.node_id] = path
                pending.append(child.node_id)
            edges[path] = first.get(child.node_id, "nothing")
    return edges


def _tops(one: dict[str, str], other: dict[str, str]) -> list[str]:
    """The paths that only `one` has, less those below another such path."""
    only = one.keys() - other.keys()
    return [path for path in one if path in only and path.rpartition("/")[0] not in only]
