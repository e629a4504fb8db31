"""Says how the variables, tables and constants that two functions capture differ."""

import itertools
from collections.abc import Iterator

from tf_fingerprint_ext.comparison.values import tensor_text, value_change
from tf_fingerprint_ext.scheme.object_tree import Object
from tf_fingerprint_ext.scheme.program import Code
from tf_fingerprint_ext.support.text import printable, quoted


def capture_changes(
    old: Code, old_function: bytes, new: Code, new_function: bytes
) -> Iterator[str]:
    olds = [(_capture_key(old, obj), obj) for obj in old.tree.captures(old_function)]
    news = [(_capture_key(new, obj), obj) for obj in new.tree.captures(new_function)]
    if len(olds) != len(news):  # Positions shift, so only what came or went is told.
        shared = dict(olds).keys() & dict(news).keys()
        olds, news = ([c for c in captures if c[0] not in shared] for captures in (olds, news))
    for a, b in itertools.zip_longest(olds, news):
        if a and b and a[0] == b[0]:
            continue
        if a and b and a[1].kind == b[1].kind == "constant":
            yield f"constant {value_change(old.constant(a[1]), new.constant(b[1]))}"
        else:
            yield f"{_capture_text(old, a)} -> {_capture_text(new, b)}"


def _capture_key(code: Code, obj: Object) -> object:
    if obj.kind == "constant":
        return code.constant_digest(obj)
    if obj.kind == "captured_tensor":
        return tuple(node.number for node in code.captured_nodes(obj)[1])
    return code.asset_name(obj) if obj.kind == "asset" else obj.path


def _capture_text(code: Code, capture: tuple[object, Object] | None) -> str:
    if capture is None:
        return "nothing"
    obj = capture[1]
    if obj.kind == "constant":
        return f"constant {tensor_text(code.constant(obj).tensor)}"
    if obj.kind == "captured_tensor":
        return printable(obj.proto.captured_tensor.name)
    return f"asset {quoted(code.asset_name(obj))}" if obj.kind == "asset" else str(obj)
