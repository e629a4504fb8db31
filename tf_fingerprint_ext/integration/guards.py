"""What happens around one save or one load, whichever library's call it is."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from absl import logging

from tf_fingerprint_ext.errors import FingerprintError, UsageError
from tf_fingerprint_ext.fingerprint import Fingerprint, Parents, parse_parents
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.integration import tracking
from tf_fingerprint_ext.integration.flag import current_mode
from tf_fingerprint_ext.integration.gate import Gate
from tf_fingerprint_ext.integration.ordering import fix_order
from tf_fingerprint_ext.integration.runtime import log
from tf_fingerprint_ext.models.locating import locate
from tf_fingerprint_ext.models.reading import take_snapshot
from tf_fingerprint_ext.storage.paths import path_text, tree_at
from tf_fingerprint_ext.storage.tree import Entry, Listing
from tf_fingerprint_ext.support.text import printable
from tf_fingerprint_ext.verification.pins import Expected
from tf_fingerprint_ext.verification.writing import record

T = TypeVar("T")

# The saves and loads in progress in this thread. Hooks nest, and the outermost does the work.
_guarded: ContextVar[frozenset[tuple[str, str]]] = ContextVar("guarded", default=frozenset())


def _key(action: str, path: Any) -> tuple[str, str]:
    try:
        return action, path_text(path)
    except UsageError:  # TensorFlow has its own error for this.
        return action, ""


def is_guarded(action: str, path: Any) -> bool:
    return _key(action, path) in _guarded.get()


def _run(action: str, path: Any, call: Callable[[], T]) -> T:
    token = _guarded.set(_guarded.get() | {_key(action, path)})
    try:
        return call()
    finally:
        _guarded.reset(token)


@contextlib.contextmanager
def _tolerated(tolerate: bool, consequence: str) -> Iterator[None]:
    """In `warn` mode nothing of ours, not even a bug, may cost the user a save or a load."""
    try:
        yield
    except Exception as error:
        if not tolerate:
            raise
        reason = str(error) if isinstance(error, FingerprintError) else printable(repr(error))
        log(logging.WARNING, f"{consequence} {reason}")


def guard_save(
    call: Callable[[], T], obj: object, path: Any, parents: Parents = ()
) -> tuple[T, Fingerprint | None]:
    mode = current_mode()
    if mode == "off":
        return _run("save", path, call), None
    given, earlier = parse_parents(parents), _record_entry(path)
    fix_order(obj)
    result = _run("save", path, call)

    def parents_of(model: Any) -> set[str]:
        functions = {name for form in model.forms for name in form.code.library.described}
        return tracking.parents_of(obj, functions).union(given)

    fingerprint = None
    with _tolerated(mode == "warn", "The model is saved, but has no fingerprint."):
        rewritten = _record_entry(path) != earlier
        fingerprint, model, notes = record(
            locate(path), True, parents_of, native_is_fresh=rewritten
        )
        for note in [*model.notes(), *notes]:
            log(logging.WARNING, f"{printable(path_text(path))}: {note}")
    return result, fingerprint


def _record_entry(path: Any) -> Entry | None:
    try:
        return tree_at(path).entry(layout.RECORD)
    except FingerprintError:  # TensorFlow has its own error for such a path.
        return None


def snapshot(path: Any) -> Listing | None:
    """The state of a model's files now, for a load that reads the graph before it is guarded."""
    try:
        return take_snapshot(locate(path)).listing
    except FingerprintError:
        return None


def guard_load(
    call: Callable[[], T],
    path: Any,
    options: Any = None,
    pin: Expected | None = None,
    since: Listing | None = None,
) -> tuple[T, Fingerprint | None]:
    mode = current_mode()
    skips_weights = getattr(options, "experimental_skip_checkpoint", False)
    if pin and skips_weights:
        raise UsageError(
            "`expect` pins the weights too, but `experimental_skip_checkpoint` would not "
            "load them. Drop one of the two."
        )
    if mode == "off" and not pin:
        return _run("load", path, call), None
    gate = Gate(mode, pin)
    with _tolerated(gate.tolerant, "Loading without a check."):
        gate.open(path, since)
    try:
        result = _run("load", path, call)
    finally:  # If TensorFlow fails, our warning is what names the damaged file.
        with _tolerated(gate.tolerant, "The model was loaded without a check."):
            gate.wait()
    fingerprint = None
    with _tolerated(gate.tolerant, "The loaded model gets no fingerprint."):
        fingerprint = gate.close()
    return result, None if skips_weights else fingerprint


def mark_loaded(root: object, fingerprint: Fingerprint | None, *others: object) -> None:
    """Attaches the fingerprint to `root`, if any, and notes where all the objects came from."""
    if root is not None:
        tracking.attach(root, fingerprint)
    if fingerprint is not None and fingerprint.id is not None:
        with _tolerated(True, "The loaded model will not be recorded as a parent."):
            for loaded in filter(lambda obj: obj is not None, (root, *others)):
                tracking.note_origin(loaded, fingerprint.id)
