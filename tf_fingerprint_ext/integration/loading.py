"""What happens around one load, whichever library's call it is."""

import os
import sys
from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from absl import logging

from tf_fingerprint_ext.errors import (
    FingerprintError,
    FingerprintMismatchError,
    Problem,
    UsageError,
    summarize,
)
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.graph.ops import PYTHON
from tf_fingerprint_ext.integration import lists_in_force, loader_inputs
from tf_fingerprint_ext.integration.flag import current_mode
from tf_fingerprint_ext.integration.loader_inputs import LoaderInput
from tf_fingerprint_ext.integration.memory_checks import Inspection, LoadCheck
from tf_fingerprint_ext.integration.runtime import log, tolerated
from tf_fingerprint_ext.kinds.table import kind_named, kind_of
from tf_fingerprint_ext.models.summary import Summary, TensorSpec
from tf_fingerprint_ext.scheme import preset_pin
from tf_fingerprint_ext.scheme.other_ids import LAYER_NAMES, VARIABLE_NAMES
from tf_fingerprint_ext.storage.private import PrivateTree
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.support import collector, workers
from tf_fingerprint_ext.text import count, printable, shape_text, some
from tf_fingerprint_ext.verification import event_log
from tf_fingerprint_ext.verification.checking import Examination, examine
from tf_fingerprint_ext.verification.pins import Expected, bare_id_warning
from tf_fingerprint_ext.verification.policy import Policy

# What the Python loaders read of the files that only a pin covers.
_READ_BY_TENSORFLOW = (layout.VARIABLES, layout.GRAPH, layout.TEXT_GRAPH)
T = TypeVar("T")

# From this size on, a check that cannot stop the load runs beside it. TensorFlow loads a smaller
# model mostly in Python, where a second thread costs more than it saves.
_OVERLAP_BYTES = 2**29

# The kind and path of each load in progress in this thread. Hooks nest, and the outermost does
# the work. The kind is None if the load goes unchecked.
_in_progress: ContextVar[frozenset[tuple[str | None, str]]] = ContextVar(
    "loads_in_progress", default=frozenset()
)


@collector.paused()
def inspect(source: LoaderInput, policy: Policy) -> Inspection:
    examined = examine(source.place, policy, source.snapshot, for_load=True)
    findings, model = examined.findings, examined.findings.model
    # The parsed graph can be large, and the load need not share memory with it.
    if kind_of(source.place).by_tensorflow:
        findings = replace(findings, model=None)
    tensors = model.tensors if model else None
    return Inspection(examined.place, examined.snapshot, findings, examined.verdict, tensors)


@dataclass(frozen=True)
class Loader:
    """What we need to know of a library's function."""

    kind: str  # What it takes the path for.
    or_by_name: bool = False  # Whether that holds only for a folder, and a file goes by its name.
    obeys_strict: bool = True
    by_keras: bool = False
    matches_names: bool = False  # Whether it binds weights by their exact names.
    reads_later: bool = False  # Whether it may open the weights again after it has returned.
    reads_presets: bool = False  # Whether it loads a preset's files, some through other hooks.
    unvouched: Collection[str] = ()  # The files of a preset that those hooks must still check.
    lock_version: int = 0  # A list that is older leaves its loads alone, as in `Kind`.
    find: Callable[[Any, str, bool], LoaderInput] = loader_inputs.find
    inspect: Callable[[LoaderInput, Policy], Inspection] = inspect
    in_memory: LoadCheck | None = None  # What holds the result against the file.
    # What raises unless the result, from this path and with this fingerprint, gives known outputs.
    probe: Callable[[Any, str, Fingerprint | None], None] | None = None


def is_nested(kind: str, given: Any) -> bool:
    name = loader_inputs.name_of(given)
    return not _in_progress.get().isdisjoint([(kind, name), (None, name)])


def is_idle() -> bool:
    """Whether the hooks have nothing to do for a load."""
    return not lists_in_force.in_force() and current_mode() == "off"


@dataclass
class _Attempt:
    """How far one load has come, for the log."""

    resolved: str = ""
    examined: Examination | None = None


def guard_load(
    load: Callable[[Any], T],
    given: Any,
    loader: Loader,
    expected: Expected | None = None,
    deny: frozenset[str] = frozenset(),
    source: LoaderInput | None = None,
) -> tuple[T, Fingerprint | None]:
    """Calls `load` on the checked form of the path `given`, or on a `source` found earlier."""
    is_strict = loader.obeys_strict and current_mode() == "strict"
    policy = Policy((expected,) if expected else (), deny, is_strict)
    name, in_force = loader_inputs.name_of(given), lists_in_force.in_force()
    attempt = _Attempt(event_log.resolve(name))

    def log_as(event: event_log.Event) -> None:
        found = attempt.examined.verdict.fingerprint if attempt.examined else None
        remark = event_log.remarks_on(found, policy.expected)
        event_log.log_event(event, name, found.pin if found else None, remark, attempt.resolved)

    try:
        lists = lists_in_force.covering(in_force, kind_named(loader.kind))
        lists = [listed for listed in lists if listed.covers >= loader.lock_version]
        if in_force and not lists and not policy.binding and not loader.probe:
            return run_as(load, None, given), None
        policy = replace(policy, expected=(*policy.expected, *lists))
        result, fingerprint = _load(load, given, loader, policy, source, attempt)
        if loader.probe:
            loader.probe(result, name, fingerprint)
    except FingerprintError as error:
        if in_force:
            lists_in_force.log_verdict(False, f"Refused {name}. {_in_one_line(error)}")
        log_as("refused")
        raise
    if lists:
        pin = fingerprint and fingerprint.pin
        lists_in_force.log_verdict(True, f"Accepted {name}. The model is {pin}.")
    if attempt.examined:
        log_as("accepted" if policy.expected else "loaded")
    return result, fingerprint


def _in_one_line(error: FingerprintError) -> str:
    if not isinstance(error, FingerprintMismatchError):
        return str(error)
    with_id_first = sorted(error.problems, key=lambda problem: problem.kind != "unexpected-id")
    return " ".join(map(str, with_id_first[:3]))


def _load(
    load: Callable[[Any], T],
    given: Any,
    loader: Loader,
    policy: Policy,
    source: LoaderInput | None,
    attempt: _Attempt,
) -> tuple[T, Fingerprint | None]:
    unchecked = current_mode() == "off" and not policy.binding
    needs_copy = loader_inputs.needs_copy(given)
    if source is None and (needs_copy or not unchecked):
        with tolerated(policy.tolerant and not needs_copy, "Loading without a check."):
            source = loader.find(given, loader.kind, loader.or_by_name)
    if source is None:
        return run_as(load, None, given), None
    if source.place.tree.local_path and not isinstance(source.place.tree, PrivateTree):
        attempt.resolved = join(source.place.tree.address, source.place.name)
    parts = source.snapshot.listing.keys() - loader.unvouched if loader.reads_presets else ()
    run = partial(run_as, load, source.place.kind, source.argument, parts)
    result, fingerprint = (
        (run(), None) if unchecked else _checked(run, source, loader, policy, attempt)
    )
    loader_inputs.keep_what_is_needed(source, loader.reads_later or _is_building_a_graph())
    return result, fingerprint


def run_as(
    load: Callable[[Any], T], kind: str | None, argument: Any, parts: Iterable[str] = ()
) -> T:
    """Calls `load`, during which the hooks let this one path pass, and these files in it."""
    name = loader_inputs.name_of(argument)
    passing = {(kind, name), *((None, os.path.join(name, part)) for part in parts)}
    token = _in_progress.set(_in_progress.get() | passing)
    try:
        return load(argument)
    finally:
        _in_progress.reset(token)


def _is_building_a_graph() -> bool:
    """Variables are then restored when a session runs their initializers."""
    tf = sys.modules.get("tensorflow")
    return tf is not None and not tf.compat.v1.executing_eagerly_outside_functions()


def _checked(
    run: Callable[[], T], source: LoaderInput, loader: Loader, policy: Policy, attempt: _Attempt
) -> tuple[T, Fingerprint | None]:
    inspect = partial(loader.inspect, source, policy)

    def verdict(examine: Callable[[], Inspection]) -> Inspection | None:
        with tolerated(policy.tolerant, "Loading without a check."):
            examined = attempt.examined = examine()
            _enforce(examined, policy, loader)
            return examined
        return None

    check = loader.in_memory
    if check:
        check.begin()
    size = sum(entry.size for entry in source.snapshot.listing.values())
    if policy.tolerant and size >= _OVERLAP_BYTES and _has_threads():
        with workers.crew() as threads:  # Ctrl-C leaves this block at once, and stops the check.
            job = threads.start(inspect)
            try:
                result = run()
            except Exception as error:
                _explain(error, verdict(job.result), check)  # The verdict names a damaged file.
                raise
            examined = verdict(job.result)
    else:
        examined = verdict(inspect)
        try:
            result = run()
        except Exception as error:
            _explain(error, examined, check)
            raise
    with tolerated(policy.tolerant, "The loaded model gets no fingerprint."):
        fingerprint = _confirm(examined) if examined else None
        if check and examined and fingerprint:
            check.confirm(result, examined, policy)
        return result, fingerprint
    return result, None


def _explain(error: Exception, examined: Inspection | None, check: LoadCheck | None) -> None:
    """Says what the library failed to load. Its own error seldom does."""
    if examined is None or isinstance(error, FingerprintError):
        return
    with tolerated(True, "The model that failed to load cannot be described."):
        if check:
            check.failed(examined)
        if examined.verdict.fingerprint:
            what = f"{printable(examined.place.path)} is {kind_of(examined.place).title}"
            log(logging.WARNING, f"The load failed. {what}. {_facts(examined.model.summary())}")


def _facts(summary: Summary) -> str:
    facts = [f"It has {count(summary.parameters, 'parameter')}."]
    if writer := " ".join(filter(None, (summary.library, summary.version))):
        facts.append(f"It was written by {writer}.")
    if summary.weights_only:
        facts.append("It holds weights only, so it loads only into a model that your code builds.")
    for title, specs in (("Inputs", summary.inputs), ("Outputs", summary.outputs)):
        if specs:
            facts.append(f"{title}: {some([_spec_text(spec) for spec in specs])}.")
    return printable(" ".join(facts))


def _spec_text(spec: TensorSpec) -> str:
    dims = None if spec.shape is None else [-1 if size is None else size for size in spec.shape]
    return " ".join(filter(None, (spec.name, spec.dtype, "" if dims is None else shape_text(dims))))


def _has_threads() -> bool:
    """A wrong TF_FINGERPRINT_THREADS is reported by the check, and must not cost the load."""
    try:
        return workers.thread_count() > 0
    except FingerprintError:
        return False


def _enforce(examined: Examination, policy: Policy, loader: Loader) -> None:
    """Raises FingerprintMismatchError if the load must not go ahead, and logs all else."""
    verdict, path = examined.verdict, examined.place.path
    if verdict.stops_a_load:
        raise FingerprintMismatchError(path, verdict.problems)
    if loader.by_keras and PYTHON in policy.deny and kind_of(examined.place).by_tensorflow:
        raise UsageError(
            f"Keras 2 rebuilds the layers of {printable(path)} from metadata that can hold "
            "Python code, which `deny` cannot rule out. Load it with tfe.load, which ignores that."
        )
    if current_mode() != "off" and verdict.problems:
        log(logging.WARNING, f"Loading all the same. {summarize(path, verdict.problems)}")
    for note in verdict.notes:
        log(logging.INFO, f"{printable(path)}: {note}")
    unpinned = [name for name in verdict.unpinned if _loader_reads(loader, name)]
    if unpinned and verdict.fingerprint:
        log(logging.WARNING, f"{printable(path)}: {bare_id_warning(verdict.fingerprint, unpinned)}")


def _loader_reads(loader: Loader, name: str) -> bool:
    if name in (LAYER_NAMES, VARIABLE_NAMES):
        return loader.matches_names
    if name == layout.HUB_MODULE:
        return "tensorflow_hub" in sys.modules
    if name == layout.KERAS_METADATA:
        return loader.by_keras
    if name == preset_pin.TASK_WEIGHTS or preset_pin.covered_configs([name]):
        return loader.reads_presets
    return name.startswith(_READ_BY_TENSORFLOW)


def _confirm(examined: Examination) -> Fingerprint | None:
    """The fingerprint of what was checked, provided that it is also what was loaded."""
    if examined.verdict.fingerprint is None:
        return None
    cause = "was replaced between the check and the end of the load"
    remedy = "Load it again. To deploy, fill a new folder and then switch to it."
    if problems := [Problem(name, "unstable", cause, remedy) for name in examined.changed_files()]:
        raise FingerprintMismatchError(examined.place.path, problems)
    return examined.verdict.fingerprint
