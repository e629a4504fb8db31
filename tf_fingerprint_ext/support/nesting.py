"""What this thread is in the middle of. Hooks nest, and only the outermost does the work."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Nesting:
    # The kind and the path of each load. The kind is None if the path passes as any kind.
    loads: frozenset[tuple[str | None, str]] = frozenset()
    saves: frozenset[str] = frozenset()
    in_check_of_save: bool = False  # The files being read are those that Keras has just written.
    keras_url: str | None = None  # Keras is loading from here, through a copy of its own.
    # Keras is saving or loading a file for itself, such as a backup, which is nobody's parent.
    in_keras_scratch_file: bool = False
    # TensorFlow is importing a graph that it made, or that came with a model that we checked.
    in_own_graph_import: bool = False
    # A tool is building a model in steps. These are the folders that it has saved so far.
    drafts: list[str] | None = None
    in_quantizer: bool = False  # That tool also writes and restores checkpoints of its own.


_current = ContextVar("tf_fingerprint_nesting", default=Nesting())  # noqa: B039, as it is frozen.


def current() -> Nesting:
    return _current.get()


@contextlib.contextmanager
def within(**changes: Any) -> Iterator[None]:
    """Sets fields of `Nesting` for the length of the block."""
    token = _current.set(replace(current(), **changes))
    try:
        yield
    finally:
        _current.reset(token)
