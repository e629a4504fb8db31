"""Tells which parts of a name TensorFlow made up, and makes up stable ones in their place.

TensorFlow numbers functions, captured tensors and tables from one counter for the whole process.
No rule here may look at the value of a number, or two builds would be treated differently.
"""

import functools
import re
import uuid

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
