"""Renames what the functions of a MetaGraph share: each other, tables, gradients and groups.

A name gets its new number when it is first asked for, so callers must ask in a fixed order.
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


_NAMING_ATTRIBUTES = (*rules.PRESENCE_ATTRIBUTES, b"_XlaScope")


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
