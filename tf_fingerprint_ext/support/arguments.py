"""Reads the arguments that take one value or several."""

from collections.abc import Iterable
from typing import Any


def one_or_several(given: object) -> list[Any]:
    """Text and bytes are one value, although Python can iterate over them."""
    if isinstance(given, Iterable) and not isinstance(given, (str, bytes)):
        return list(given)
    return [given]
