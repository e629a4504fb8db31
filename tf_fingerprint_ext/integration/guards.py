"""What happens around one save or one load, whichever library's call it is."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from absl import logging

from tf_fingerprint_ext.errors import (
    FingerprintError,
    FingerprintMismatchError,
    Problem,
    UsageError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import Fingerprint, Parents, parse_parents
from tf_fingerprint_ext.formats import layout, storage
from tf_fingerprint_ext.formats.storage import Entry, Folder
from tf_fingerprint_ext.integration import tracking
from tf_fingerprint_ext.integration.flag import Mode, current_mode
from tf_fingerprint_ext.locating import find_model, folder_at, path_text
from tf_fingerprint_ext.model import Model
from tf_fingerprint_ext.recording import record
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification import Report, check

T = TypeVar("T")
Listing = dict[str, Entry]

# The saves and loads in progress in this thread. Hooks nest, and the outermost does the work.
_guarded: ContextVar[frozenset[tuple[str, str]]] = ContextVar("guarded", default=frozenset())


def log(level: int, message: str) -> None:
    logging.log(level, "tf_fingerprint_ext: %s", message)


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
    given = () if mode == "off" else parse_parents(parents)
    result = _run("save", path, call)

    def parents_of(model: Model) -> set[str]:
        functions = {name for form in model.forms for name in form.code.library.described}
        return tracking.parents_of(obj, functions).union(given)

    fingerprint = None
    if mode != "off":
        with _tolerated(mode == "warn", "The model is saved, but has no fingerprint."):
            fingerprint, model = record(folder_at(path), True, parents_of)
            for note in model.notes():
                log(logging.WARNING, f"{printable(path_text(path))}: {note}")
    return result, fingerprint


def snapshot(path: Any) -> Listing | None:
    """The state of a model's files now, for a load that reads the graph before it is guarded."""
    try:
        return storage.list_model(folder_at(path))
    except FingerprintError:
        return None


def guard_load(
    call: Callable[[], T],
    path: Any,
    options: Any = None,
    pin: str | None = None,
    since: Listing | None = None,
) -> tuple[T, Fingerprint | None]:
    mode = current_mode()
    skips_weights = getattr(options, "experimental_skip_checkpoint", False)
    if pin and skips_weights:
        raise UsageError(
            "`expect` pins the weights too, but `experimental_skip_checkpoint` would not load them. "
            "Drop one of the two."
        )
    if mode == "off" and not pin:
        return _run("load", path, call), None
    tolerate = mode == "warn" and not pin
    checked = None
    with _tolerated(tolerate, "Loading without a check."):
        folder = find_model(path)
        with problems_raised(folder.path):
            before = storage.list_model(folder) if since is None else since
        report = check(folder, pin, strict=mode == "strict", trust_record=tolerate)
        _enforce(report, mode, pin)
        checked = folder, before, report.fingerprint
    result = _run("load", path, call)
    fingerprint = None
    if checked:
        with _tolerated(tolerate, "The loaded model gets no fingerprint."):
            _require_unchanged(*checked[:2])
            fingerprint = None if skips_weights else checked[2]
    return result, fingerprint


def _enforce(report: Report, mode: Mode, pin: str | None) -> None:
    failure = FingerprintMismatchError(report.path, report.problems)
    unpinned = pin and (report.fingerprint is None or report.fingerprint.id != pin)
    if unpinned or (mode == "strict" and not report.ok):
        raise failure
    if mode != "off" and not report.ok:
        log(logging.WARNING, f"Loading all the same. {failure}")
    for note in report.notes:
        log(logging.INFO, f"{printable(report.path)}: {note}")


def _require_unchanged(folder: Folder, before: Listing) -> None:
    with problems_raised(folder.path):
        after = storage.list_model(folder) if folder.entry("") else {}
    used = {
        layout.TEXT_GRAPH,
        *(
            n
            for n in before | after
            if layout.is_shard(n) or (n.startswith(layout.ASSETS) and n in before)
        ),
    }
    remedy = "Load it again. To deploy, write to a new folder and switch to it when it is complete."
    cause = "was replaced between the check and the end of the load"
    changed = storage.changes(before, after, used)
    if changed:
        raise FingerprintMismatchError(
            folder.path, (Problem(n, "unstable", cause, remedy) for n in changed)
        )


def mark_loaded(root: object, fingerprint: Fingerprint | None, *others: object) -> None:
    """Attaches the fingerprint to `root`, if any, and notes where all the objects came from."""
    if root is not None:
        tracking.attach(root, fingerprint)
    if fingerprint is not None and fingerprint.id is not None:
        with _tolerated(True, "The loaded model will not be recorded as a parent."):
            for loaded in filter(lambda obj: obj is not None, (root, *others)):
                tracking.note_origin(loaded, fingerprint.id)
