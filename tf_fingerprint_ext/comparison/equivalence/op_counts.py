"""Counts the ops that a MetaGraph runs as if every call were inlined."""

from collections import Counter
from collections.abc import Iterable

from tf_fingerprint_ext.formats import saved_model
from tf_fingerprint_ext.scheme.functions import ARGUMENT
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm

_PLUMBING = saved_model.CALL_OPS | {ARGUMENT, b"Identity", b"IdentityN", b"NoOp"}


def reached_ops(form: CanonicalForm) -> Counter[bytes]:
    """The ops that the signatures reach. A function counts once for each place that calls it."""
    library = form.code.library
    counts: Counter[bytes] = Counter()
    calls: Counter[bytes] = Counter()

    def add(body: Iterable[Node], times: int) -> None:
        for node in body:
            if node.op in library:
                calls[node.op] += times
            elif node.op not in _PLUMBING:
                counts[node.op] += times
            for attribute in node.label.attributes.values():
                for name in library.labeller.functions(attribute.raw):
                    calls[name] += times

    add(form.code.main.served, 1)
    # Callees were described first, so going backwards meets all callers before their callee.
    for name, function in reversed(library.described.items()):
        if calls[name]:
            add(function.nodes, calls[name])
    return counts
