"""What happens around one load, whichever library's call it is."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from tf_fingerprint_ext.errors import FingerprintError, FingerprintMismatchError
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.integration import approvals, gate, sources
from tf_fingerprint_ext.integration.flag import current_mode
from tf_fingerprint_ext.integration.gate import Terms
from tf_fingerprint_ext.integration.runtime import tolerated
from tf_fingerprint_ext.integration.sources import Source
from tf_fingerprint_ext.support import workers
from tf_fingerprint_ext.verification.approved import read_approved
from tf_fingerprint_ext.verification.checking import Examination
from tf_fingerprint_ext.verification.pins import Expected

T = TypeVar("T")

# From this size on, a check that cannot stop the load runs beside it. TensorFlow loads a smaller
# model mostly in Python, where a second thread costs more than it saves.
_OVERLAP_BYTES = 2**29

# The kind and path of each load in progress in this thread. Hooks nest, and the outermost does
# the work. The kind is None if the load goes unchecked.
_in_progress: ContextVar[frozenset[tuple[str | None, str]]] = ContextVar(
    "loads_in_progress", default=frozenset()
)


@dataclass(frozen=True)
class Loader:
    """What we need to know of a library's function."""

    kind: str  # What it takes the path for.
    or_by_name: bool = False  # Whether that holds only for a folder, and a file goes by its name.
    by_keras: bool = False
    matches_names: bool = False  # Whether it binds weights by their exact names.
    reads_later: bool = False  # Whether it may open the weights again after it has returned.
    inspect: Callable[[Source, Terms], Examination] = gate.inspect


def is_nested(kind: str, given: Any) -> bool:
    name = sources.name_of(given)
    return not _in_progress.get().isdisjoint([(kind, name), (None, name)])


def is_idle() -> bool:
    """Whether the hooks have nothing to do for a load."""
    return not approvals.in_force() and current_mode() == "off"


def guard_load(
    load: Callable[[Any], T],
    given: Any,
    loader: Loader,
    expected: Expected | None = None,
    deny: frozenset[str] = frozenset(),
    source: Source | None = None,
) -> tuple[T, Fingerprint | None]:
    """Calls `load` on the checked form of the path `given`, or on a `source` found earlier."""
    terms = Terms(current_mode(), (expected,) if expected else (), deny)
    lists = approvals.in_force()
    if not lists:
        return _load(load, given, loader, terms, source)
    try:
        terms = replace(terms, expected=(*terms.expected, *map(read_approved, lists)))
        result, fingerprint = _load(load, given, loader, terms, source)
    except FingerprintError as error:
        approvals.log_verdict(False, f"Refused {sources.name_of(given)}. {_in_one_line(error)}")
        raise
    pin = fingerprint and fingerprint.pin
    approvals.log_verdict(True, f"Accepted {sources.name_of(given)}. The model is {pin}.")
    return result, fingerprint


def _in_one_line(error: FingerprintError) -> str:
    if not isinstance(error, FingerprintMismatchError):
        return str(error)
    with_id_first = sorted(error.problems, key=lambda problem: problem.kind != "unexpected-id")
    return " ".join(map(str, with_id_first[:3]))


def _load(
    load: Callable[[Any], T], given: Any, loader: Loader, terms: Terms, source: Source | None
) -> tuple[T, Fingerprint | None]:
    unchecked = terms.mode == "off" and not terms.binding
    needs_copy = sources.needs_copy(given)
    if source is None and (needs_copy or not unchecked):
        with tolerated(terms.tolerant and not needs_copy, "Loading without a check."):
            source = sources.find(given, loader.kind, loader.or_by_name)
    if source is None:
        return run_as(load, None, given), None
    run = partial(run_as, load, source.place.kind, source.argument)
    result, fingerprint = (run(), None) if unchecked else _checked(run, source, loader, terms)
    sources.keep_what_is_needed(source, loader.reads_later or _is_building_a_graph())
    return result, fingerprint


def run_as(load: Callable[[Any], T], kind: str | None, argument: Any) -> T:
    """Calls `load`, during which the hooks let this one path pass."""
    token = _in_progress.set(_in_progress.get() | {(kind, sources.name_of(argument))})
    try:
        return load(argument)
    finally:
        _in_progress.reset(token)


def _is_building_a_graph() -> bool:
    """Variables are then restored when a session runs their initializers."""
    tf = sys.modules.get("tensorflow")
    return tf is not None and not tf.compat.v1.executing_eagerly_outside_functions()


def _checked(
    run: Callable[[], T], source: Source, loader: Loader, terms: Terms
) -> tuple[T, Fingerprint | None]:
    inspect = partial(loader.inspect, source, terms)

    def verdict(examine: Callable[[], Examination]) -> Examination | None:
        with tolerated(terms.tolerant, "Loading without a check."):
            examined = examine()
            gate.judge(examined, terms, loader.by_keras, loader.matches_names)
            return examined
        return None

    size = sum(entry.size for entry in source.snapshot.listing.values())
    if terms.tolerant and size >= _OVERLAP_BYTES and _has_threads():
        with workers.crew() as threads:  # Ctrl-C leaves this block at once, and stops the check.
            job = threads.start(inspect)
            try:
                result = run()
            except Exception:
                verdict(job.result)  # Our warning is what names the damaged file.
                raise
            examined = verdict(job.result)
    else:
        examined = verdict(inspect)
        result = run()
    with tolerated(terms.tolerant, "The loaded model gets no fingerprint."):
        return result, gate.confirm(examined) if examined else None
    return result, None


def _has_threads() -> bool:
    """A wrong TF_FINGERPRINT_THREADS is reported by the check, and must not cost the load."""
    try:
        return workers.thread_count() > 0
    except FingerprintError:
        return False
