"""The walks over a TensorFlow graph, whichever form its nodes and functions have."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:  # It imports protobuf, which a TFLite file does not need.
    from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

T = TypeVar("T", bound=Hashable)
_MOST_RUNS = 2**62  # Calls within calls multiply, and the exact number would fill the memory.


def bodies(graph: "view.GraphDef") -> "Iterator[tuple[bytes | None, Sequence[view.NodeDef]]]":
    """The top-level nodes, and then the nodes of each function with its name."""
    yield None, graph.node
    for function in graph.library.function:
        yield function.signature.name, function.node_def


def all_nodes(graph: "view.GraphDef") -> "Iterator[view.NodeDef]":
    for _, nodes in bodies(graph):
        yield from nodes


def closure(roots: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """The roots and all that they lead to. Each is asked for its neighbours once."""
    pending = list(dict.fromkeys(roots))
    reached = set(pending)
    while pending:
        for neighbour in neighbours(pending.pop()):
            if neighbour not in reached:
                reached.add(neighbour)
                pending.append(neighbour)
    return reached


def call_counts(direct: Counter[T], calls_of: Callable[[T], Counter[T]]) -> dict[T, int] | None:
    """How often each function runs, given the first calls. None if one calls itself."""
    runs, calls = direct.copy(), dict[T, Counter[T]]()
    closure(direct, lambda function: calls.setdefault(function, calls_of(function)))
    callers = Counter(called for own in calls.values() for called in own)
    ready = [function for function in calls if not callers[function]]
    for function in ready:  # The list grows.
        for called, times in calls[function].items():
            runs[called] = min(runs[called] + runs[function] * times, _MOST_RUNS)
            callers[called] -= 1
            if not callers[called]:
                ready.append(called)
    return {function: runs[function] for function in ready} if len(ready) == len(calls) else None


def has_objects(metas: "Sequence[view.MetaGraphDef]") -> bool:
    """Whether Python loads the model through its objects, and not through its top-level graph."""
    return len(metas) == 1 and metas[0].HasField("object_graph_def")


def restores_objects(model: "view.SavedModel") -> bool:
    """Whether there are also objects to restore, so that the checkpoint's object graph counts."""
    return has_objects(model.meta_graphs) and bool(model.meta_graphs[0].object_graph_def.nodes)
