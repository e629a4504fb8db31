"""Lists the functions that are to be compared: those of objects, of nodes and of groups."""

import itertools
from collections.abc import Iterable

from tf_fingerprint_ext.comparison.graphs.bodies import function_title
from tf_fingerprint_ext.scheme.functions import Function
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.object_tree import Object, concrete_functions
from tf_fingerprint_ext.scheme.program import Code


def held_functions(code: Code) -> dict[tuple[bytes, int], tuple[Object, bytes]]:
    """Each concrete function, under the first object that holds it."""
    held: dict[bytes, tuple[Object, int]] = {}
    for obj in code.tree.order:
        for i, name in enumerate(() if obj.serves_saver else concrete_functions(obj)):
            held.setdefault(name, (obj, i))
    return {(obj.path, i): (obj, name) for name, (obj, i) in held.items()}


def callees(code: Code, node: Node) -> list[Function]:
    named = (code.library.labeller.functions(a.raw) for a in node.label.attributes.values())
    names = [node.op, *itertools.chain(*named)]
    return [code.library.function(name) for name in names if name in code.library]


def counterparts(
    olds: list[Function], news: list[Function]
) -> Iterable[tuple[Function | None, Function | None]]:
    """Pairs the members of a group: equal ones first, then by their attributes and titles."""
    shared = {f.digest for f in olds} & {f.digest for f in news}

    def order(function: Function) -> tuple[object, ...]:
        if function.digest in shared:
            return 0, function.digest
        device = function.header.attributes.get(b"api_preferred_device")
        return 1, device.encoded if device else b"", function_title(function)

    return itertools.zip_longest(sorted(olds, key=order), sorted(news, key=order))
