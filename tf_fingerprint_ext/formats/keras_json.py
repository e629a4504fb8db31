"""Parses the JSON in a Keras file as Keras does, within limits."""

import json
from collections import Counter
from typing import Any

from tf_fingerprint_ext.errors import LimitError, MalformedError, UnsupportedError
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted


def parse_object(text: bytes, what: str) -> dict[str, Any]:
    check_size(len(text), what)
    if sum(map(text.count, (b",", b"[", b"{"))) > limits.CONFIG_VALUES:
        raise LimitError(f"the number of values in {what}", limits.CONFIG_VALUES)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):  # Parsers differ on which of the two wins.
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise UnsupportedError(f"{what} has the key {quoted(key)} twice in one object")
        return result

    too_deep = LimitError(f"the nesting of {what}", limits.CONFIG_DEPTH)
    try:
        value = json.loads(text, object_pairs_hook=without_repeats)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise MalformedError(f"{what} is cut short or is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise MalformedError(f"{what} is not a JSON object")
    if _is_too_deep(value):
        raise too_deep
    return value


def check_size(size: int, what: str) -> None:
    if size > limits.CONFIG_BYTES:
        raise LimitError(f"the size of {what} in bytes", limits.CONFIG_BYTES)


def _is_too_deep(value: dict[str, Any]) -> bool:
    level: list[Any] = [value]
    for _ in range(limits.CONFIG_DEPTH):
        below = []
        for holder in level:
            items = holder.values() if type(holder) is dict else holder
            below += [item for item in items if type(item) in (dict, list)]
        if not below:
            return False
        level = below
    return True
