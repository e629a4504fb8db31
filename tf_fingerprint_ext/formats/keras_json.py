"""Parses the JSON in a Keras file as Keras does, within limits."""

import json
from typing import Any

from tf_fingerprint_ext.errors import LimitError, MalformedError
from tf_fingerprint_ext.support import limits


def parse_object(text: bytes | str, what: str) -> dict[str, Any]:
    """Keras uses Python's parser too, so a repeated key means the same here: the last one wins."""
    check_size(len(text), what)
    too_deep = LimitError(f"the nesting of {what}", limits.CONFIG_DEPTH)
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise MalformedError(f"{what} is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise MalformedError(f"{what} is not a JSON object")
    level: list[Any] = [value]
    for _ in range(limits.CONFIG_DEPTH):
        level = [
            item
            for holder in level
            for item in (holder.values() if type(holder) is dict else holder)
            if type(item) in (dict, list)
        ]
    if level:
        raise too_deep
    return value


def check_size(size: int, what: str) -> None:
    if size > limits.CONFIG_BYTES:
        raise LimitError(f"the size of {what} in bytes", limits.CONFIG_BYTES)
