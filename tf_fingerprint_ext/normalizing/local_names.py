"""Renames what is private to one function: its captured arguments, and nodes with a counter."""

import re
from collections.abc import Iterable

from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.normalizing import shared_names
from tf_fingerprint_ext.normalizing.shared_names import SharedNames
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules

_DISPLAY_NAME, _COLOCATION = b"_user_specified_name", b"_class"
# The name of a node that is no resource's name and no part of its output can change freely.
_NAME_MATTERS = rules.SELF_NAMING_OPS.union(rules.NODE_NAME_DEFAULTS)


def rewrite_function(
    function: view.FunctionDef, shared: SharedNames, explicit: int
) -> dict[bytes, bytes]:
    """Rewrites `function`, and returns the new names of its nodes and arguments by the old ones.

    The first `explicit` arguments are those that callers in Python pass, and keep their names.
    """
    signature = function.signature
    counters = _Counters(shared.numbers)
    names = {}
    taken = {arg.name for arg in (*signature.input_arg, *signature.output_arg)}
    for node in function.node_def:
        name = node.name
        taken.add(name)
        if shared_names.NODE_COUNTER.search(name) and node.op not in _NAME_MATTERS:
            names[name] = counters.replace(name)

    passed = set(range(explicit)) | _rewrite_argument_attributes(function, shared, explicit)
    inputs = [(i, arg) for i, arg in enumerate(signature.input_arg) if i not in passed]
    # An output is named for what it returns. Where a function is an op, callers use that name.
    changing = names.keys() | {a.name for _, a in inputs if shared_names.argument_stem(a.name)}
    derived = {e.key for e in function.ret if e.value.partition(b":")[0] in changing}
    outputs = [
        (i, arg)
        for i, arg in enumerate(signature.output_arg, len(signature.input_arg))
        if arg.name in derived and signature.name not in shared.called_as_op
    ]
    taken -= {arg.name for _, arg in inputs + outputs if shared_names.argument_stem(arg.name)}
    names |= _rename_arguments(inputs, taken)
    output_names = _rename_arguments(outputs, taken)

    signature.name = shared.function(signature.name)
    function.attr[:] = [shared.attribute(raw) for raw in function.attr]
    for node in function.node_def:
        rewrite_node(node, shared, names, counters)
    for entry in function.ret:
        entry.key, entry.value = output_names.get(entry.key, entry.key), renamed(entry.value, names)
    for entry in function.control_ret:
        entry.key, entry.value = (names.get(name, name) for name in (entry.key, entry.value))
    signature.control_output[:] = sorted(names.get(n, n) for n in signature.control_output)
    for entries in (function.ret, function.control_ret):
        entries.sort(key=lambda entry: entry.key)
    return names


class _Counters:
    def __init__(self, numbers: shared_names.Numbers) -> None:
        self._numbers = numbers
        self._new: dict[bytes, bytes] = {}

    def replace(self, name: bytes) -> bytes:
        return shared_names.NODE_COUNTER.sub(self._counter, name)

    def _counter(self, match: re.Match[bytes]) -> bytes:
        scoped = match.string[: match.end()].removeprefix(b"loc:@")
        if scoped not in self._new:
            self._new[scoped] = self._numbers.counter()
        return self._new[scoped]


def _rewrite_argument_attributes(
    function: view.FunctionDef, shared: SharedNames, explicit: int
) -> set[int]:
    """Returns the positions of the arguments whose Python names are their own."""
    named = set()
    inputs = function.signature.input_arg
    for argument in function.arg_attr:
        position, attributes = argument.key, argument.value.attr
        for i, raw in enumerate(attributes[:]):
            if _DISPLAY_NAME not in raw and _COLOCATION not in raw:
                attributes[i] = shared.attribute(raw)
                continue
            entry = wire.parse(view.AttrEntry, raw)
            if entry.key == _COLOCATION:
                _rewrite_colocation(entry, _Counters(shared.numbers))
            elif entry.key == _DISPLAY_NAME and position >= explicit and entry.value.s:
                if shared_names.NODE_COUNTER.search(entry.value.s):
                    entry.value.s = shared_names.NODE_COUNTER.sub(b"%d" % position, entry.value.s)
                elif position < len(inputs) and inputs[position].name == entry.value.s:
                    named.add(position)
            attributes[i] = entry.SerializeToString()
    return named


def _rename_arguments(
    arguments: Iterable[tuple[int, view.ArgDef]], taken: set[bytes]
) -> dict[bytes, bytes]:
    """Puts each argument's position in place of its counter, and adds the new names to `taken`."""
    names = {}
    for position, argument in arguments:
        if stem := shared_names.argument_stem(argument.name):
            name = b"%b_%d" % (stem, position)
            while name in taken:
                name += b"_0"
            taken.add(name)
            names[argument.name] = name
            argument.name = name
    return names


def renamed(source: bytes, names: dict[bytes, bytes]) -> bytes:
    """A reference such as `node:output:0` or `^node`, under the node's new name."""
    mark = b"^" if source.startswith(b"^") else b""
    name, colon, port = source[len(mark) :].partition(b":")
    return mark + names[name] + colon + port if name in names else source


def rewrite_node(
    node: view.NodeDef,
    shared: SharedNames,
    names: dict[bytes, bytes],
    counters: _Counters | None = None,
) -> None:
    """Outside functions there are no `names` or `counters`, as callers fetch nodes by name."""
    if node.op in shared.called_as_op:
        node.op = shared.function(node.op)
    old = node.attr[:]
    new = [shared.attribute(raw) for raw in old]
    for i, raw in enumerate(new):
        if counters and raw.startswith(_COLOCATION, 2):
            entry = wire.parse(view.AttrEntry, raw)
            if entry.key == _COLOCATION:
                _rewrite_colocation(entry, counters)
                new[i] = entry.SerializeToString()
    if new != old:
        node.attr[:] = new

    old = new = node.input[:]
    if names:
        node.name = names.get(node.name, node.name)
        new = [renamed(source, names) for source in old]
    if len(new) > 1 and new[-2].startswith(b"^"):  # Control inputs come from a Python set.
        new = sorted(new, key=lambda source: source if source.startswith(b"^") else b"")
    if new != old:
        node.input[:] = new

    if node.HasField("experimental_debug_info"):
        origin = node.experimental_debug_info
        if counters:
            origin.original_node_names[:] = map(counters.replace, origin.original_node_names[:])
        origin.original_func_names[:] = map(shared.traced, origin.original_func_names[:])


def _rewrite_colocation(entry: view.AttrEntry, counters: _Counters) -> None:
    if entry.value.list.s:
        entry.value.list.s[:] = sorted(map(counters.replace, entry.value.list.s[:]))
