"""Takes the counters out of a MetaGraph's names: those that functions share, and private ones.

A shared name gets its number when it is first asked for, so callers must ask in a fixed order.
"""

import functools
import re
import uuid
from collections import deque
from collections.abc import Iterable, Iterator

from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.graph import ops, walks
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules
from tf_fingerprint_ext.scheme.encoding import digest

UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_LAST_NUMBER = re.compile(rb"_[0-9]+$")
_NUMBERS = re.compile(rb"_[0-9]+(?=_|$)")
# A function that is derived from another has that one's counter in its name too.
_DERIVED = re.compile(rb"__forward_|__backward_|Dataset_|tf_data_")
_CONTROL_FLOW = re.compile(rb"(cond|body|true|false|branch[0-9]+|grad|frozen)(_[0-9]+)+(?=_|$)")

# A captured tensor is named by the counter alone, and a table's initializer ends with it. The
# pattern takes a digit before it looks behind, which lets the search skip over letters.
NODE_COUNTER = re.compile(
    rb"[0-9](?:(?<![^/@].)[0-9]*(?=(_[0-9]+)*$)|(?<![0-9].)[0-9]*(?=/LookupTableImport))"
)
_INITIALIZER_COUNTER = re.compile(rb"(?<![0-9])[0-9]+(?=_lookuptableimport)")
_REDUNDANT = b"___redundant_placeholder"
_COUNTED_WITHIN_FUNCTION = re.compile(rb"(unknown|args|.*placeholder)_[0-9]+")

_LOAD_SUFFIX = re.compile(rb"(_load_[0-9]+(_[0-9]+)?)+$")
_TABLE = re.compile(rb"[0-9]+|table_[0-9]+|(hash_table)_.*", re.DOTALL)

_BILLION = 10**9


_NAMING_ATTRIBUTES = (*rules.PRESENCE_ATTRIBUTES, b"_XlaScope")


_DISPLAY_NAME, _COLOCATION = b"_user_specified_name", b"_class"
# The name of a node that is no resource's name and no part of its output can change freely.
_NAME_MATTERS = rules.SELF_NAMING_OPS.union(rules.NODE_NAME_DEFAULTS)


def function_stem(name: bytes) -> bytes | None:
    """A function's name without its counters, or None if it has none."""
    last = _without_last_numbers(name) if _DERIVED.search(name) else _LAST_NUMBER.sub(b"", name)
    stem = _CONTROL_FLOW.sub(rb"\1", last)
    return None if stem == name else stem


@functools.lru_cache(maxsize=2**12)  # The same variables are passed to many functions.
def argument_stem(name: bytes) -> bytes | None:
    """An argument's name without what may be a counter, or None if it has no such part."""
    scope, redundant, rest = name.partition(_REDUNDANT)
    if redundant:
        return _without_last_numbers(_NUMBERS.sub(b"", scope) + redundant + rest)
    if _COUNTED_WITHIN_FUNCTION.fullmatch(name):
        return None
    stem = _without_last_numbers(_INITIALIZER_COUNTER.sub(b"", name))
    return None if stem == name else stem


def resource_stem(name: bytes, is_variable: bool) -> bytes | None:
    """The start of a stable `shared_name`, or None if this one is the user's own."""
    if name == rules.ANONYMOUS_RESOURCE:
        return None
    original = _LOAD_SUFFIX.sub(b"", name)
    if not is_variable:
        if table := _TABLE.fullmatch(original):
            return table[1] or b"table"
        if UUID.search(original):
            return b"table"
    return None if original == name else original + b"_load"


def _without_last_numbers(name: bytes) -> bytes:
    words = name.split(b"_")
    while len(words) > 1 and words[-1].isdigit():
        words.pop()
    return b"_".join(words)


class Numbers:
    """Hands out numbers in the order in which they are asked for.

    They start at a point that `seed` decides. Two models that are loaded into one graph must not
    share a table by accident, nor let Grappler swap the LSTM of one for that of the other.
    """

    def __init__(self, seed: bytes) -> None:
        self._seed = seed
        # Ten digits, and still within the 32 bits into which some releases parse a counter.
        self._next = _BILLION + int.from_bytes(digest("first number", seed)[:8], "big") % _BILLION

    def counter(self) -> bytes:
        self._next += 1
        return b"%d" % self._next

    def uuid(self) -> bytes:
        return str(uuid.UUID(bytes=digest("uuid", self._seed, self.counter())[:16])).encode()


class SharedNames:
    def __init__(self, meta: view.MetaGraphDef, numbers: Numbers) -> None:
        library = meta.graph_def.library
        self.numbers = numbers
        self.functions: dict[bytes, bytes] = {}
        self.called_as_op: set[bytes] = set()
        self._library = {function.signature.name for function in library.function}
        self._gradients = {g.function_name: g.gradient_func for g in library.gradient}
        self._registered = {
            g.registered_op_type: g.gradient_func for g in library.registered_gradients
        }
        self._unvisited: deque[bytes] = deque()
        self._values: dict[tuple[bytes, bytes], bytes] = {}
        self._attributes: dict[bytes, bytes] = {}
        self._quoted: set[bytes] = set()
        self._own_resources: set[bytes] = set()
        self._variables_named_by_user: set[bytes] = set()
        self._survey([nodes for _, nodes in walks.bodies(meta.graph_def)])

    def _survey(self, bodies: Iterable[Iterable[view.NodeDef]]) -> None:
        """Finds the names that must stay, as something that we do not rewrite depends on them."""
        raws: set[bytes] = set()
        for body in bodies:
            for node in body:
                op = node.op
                raws.update(node.attr[:])
                if op in self._library:
                    self.called_as_op.add(op)
                elif op in rules.NODE_NAME_DEFAULTS:
                    name = saved_model.attributes(node).get(b"shared_name", view.AttrValue()).s
                    if not name or op in ops.VARIABLES:
                        self._own_resources.add(name or node.name)
                    # A loader adds `_load_1` to the shared name alone, and never to the node's.
                    if op in ops.VARIABLES and node.name.endswith(name):
                        self._variables_named_by_user.add(name)
        for raw in raws:
            entry = wire.parse(view.AttrEntry, raw)
            if entry.key not in _NAMING_ATTRIBUTES:
                self._quoted.update([entry.value.s, *entry.value.list.s])

    def function(self, name: bytes) -> bytes:
        """The new name of a function. Anything else, such as an op, keeps its name."""
        return self.traced(name) if name in self._library else name

    def traced(self, name: bytes) -> bytes:
        """The new name of a function that was traced, whether or not it was saved."""
        if name not in self.functions:
            stem = None if name in self._quoted else function_stem(name)
            self.functions[name] = name if stem is None else self._numbered(stem)
            if name in self._library:
                self._unvisited.append(name)
        return self.functions[name]

    def _numbered(self, stem: bytes) -> bytes:
        return stem + b"_" + self.numbers.counter()

    def in_order_of_use(self) -> Iterator[bytes]:
        """The old name of each function. Those that nothing has named come last, oldest first."""
        for spare in [None, *sorted(self._library, key=_age)]:
            if spare is not None:
                self.function(spare)
            while self._unvisited:
                name = self._unvisited.popleft()
                yield name
                self.function(self._gradients.get(name, b""))

    def attribute(self, raw: bytes) -> bytes:
        if raw not in self._attributes:
            entry = wire.parse(view.AttrEntry, raw)
            self._attributes[raw] = entry.SerializeToString() if self._rewrite(entry) else raw
        return self._attributes[raw]

    def _rewrite(self, entry: view.AttrEntry) -> bool:
        value = entry.value
        if value.s:
            old, value.s = value.s, self.value(entry.key, value.s)
            return value.s != old
        functions = saved_model.functions_in(value)
        for function in functions:
            function.name = self.function(function.name)
            function.attr[:] = [self.attribute(raw) for raw in function.attr]
        return bool(functions)

    def value(self, key: bytes, old: bytes) -> bytes:
        """The new value of a string attribute."""
        if (key, old) not in self._values:
            self._values[key, old] = self._value(key, old)
        return self._values[key, old]

    def _value(self, key: bytes, old: bytes) -> bytes:
        if key in rules.PRESENCE_ATTRIBUTES:
            return self.traced(old)
        if key == b"_XlaScope":
            return self.function(old)
        if key == b"config_proto":
            return saved_model.without_host_options(old)
        if key == b"api_implements":
            return UUID.sub(lambda _: self.numbers.uuid(), old)
        if key == b"shared_name" and old not in self._variables_named_by_user:
            stem = resource_stem(old, old in self._own_resources)
            return old if stem is None else self._numbered(stem)
        if key == rules.GRADIENT_ATTRIBUTE:
            self.function(self._registered.get(old, b""))
            if gradient := rules.GENERATED_GRADIENT.fullmatch(old):
                return gradient[1] + b"-" + self.numbers.counter()
        if key == rules.DATASET_ATTRIBUTE and (kind := rules.GENERATED_DATASET_NAME.fullmatch(old)):
            name = kind[1] + b":" + self.numbers.counter()
            return b"\n" + wire.varint(len(name)) + name
        return old


def _age(name: bytes) -> tuple[bytes, list[tuple[int, bytes]], bytes]:
    counters = [(len(digits), digits) for digits in re.findall(rb"[0-9]+", name)]
    return function_stem(name) or name, counters[::-1], name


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
        if NODE_COUNTER.search(name) and node.op not in _NAME_MATTERS:
            names[name] = counters.replace(name)

    passed = set(range(explicit)) | _rewrite_argument_attributes(function, shared, explicit)
    inputs = [(i, arg) for i, arg in enumerate(signature.input_arg) if i not in passed]
    # An output is named for what it returns. Where a function is an op, callers use that name.
    changing = names.keys() | {a.name for _, a in inputs if argument_stem(a.name)}
    derived = {e.key for e in function.ret if e.value.partition(b":")[0] in changing}
    outputs = [
        (i, arg)
        for i, arg in enumerate(signature.output_arg, len(signature.input_arg))
        if arg.name in derived and signature.name not in shared.called_as_op
    ]
    taken -= {arg.name for _, arg in inputs + outputs if argument_stem(arg.name)}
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
    def __init__(self, numbers: Numbers) -> None:
        self._numbers = numbers
        self._new: dict[bytes, bytes] = {}

    def replace(self, name: bytes) -> bytes:
        return NODE_COUNTER.sub(self._counter, name)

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
                if NODE_COUNTER.search(entry.value.s):
                    entry.value.s = NODE_COUNTER.sub(b"%d" % position, entry.value.s)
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
        if stem := argument_stem(argument.name):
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
