"""Counts the ops that a MetaGraph runs as if every call were inlined."""

from collections import Counter
from collections.abc import Iterable

from tf_fingerprint_ext.formats import saved_model
from tf_fingerprint_ext.scheme.functions import ARGUMENT, Library
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.object_tree import concrete_functions

_PLUMBING = saved_model.CALL_OPS | {ARGUMENT, b"Identity", b"IdentityN", b"NoOp"}


def reached_ops(form: CanonicalForm) -> Counter[bytes]:
    """The ops that the signatures reach. A function counts once for each place that calls it."""
    return _count(form.code.library, form.code.main.served, [])


def held_ops(form: CanonicalForm) -> Counter[bytes]:
    """The same for the signatures and all the functions that Python's objects hold."""
    held = [name for obj in form.code.tree.order for name in concrete_functions(obj)]
    return _count(form.code.library, form.code.main.served, held)


def _count(library: Library, nodes: Iterable[Node], functions: list[bytes]) -> Counter[bytes]:
    counts: Counter[bytes] = Counter()
    calls = Counter(functions)

    def add(body: Iterable[Node], times: int) -> None:
        for node in body:
            if node.op in library:
                calls[node.op] += times
            elif node.op not in _PLUMBING:
                counts[node.op] += times
            for attribute in node.label.attributes.values():
                for name in library.labeller.functions(attribute.raw):
                    calls[name] += times

    add(nodes, 1)
    # Callees were described first, so going backwards meets all callers before their callee.
    for name, function in reversed(library.described.items()):
        if calls[name]:
            add(function.nodes, calls[name])
    return counts
