"""Runs generators that call each other to any depth, without Python's own stack."""

from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar, cast

T = TypeVar("T")
Work: TypeAlias = Generator[Any, Any, T]  # It yields other work, and is sent that work's result.


def run(work: Work[T]) -> T:
    stack: list[Work[Any]] = [work]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return cast(T, result)
