"""One checked load, whichever library's call it is. Start at `checked_load`."""

import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from tf_fingerprint_ext.errors import (
    FingerprintError,
    FingerprintMismatchError,
    Problem,
    UsageError,
    summarize,
)
from tf_fingerprint_ext.fingerprint import KERAS, SAVED_MODEL, Fingerprint
from tf_fingerprint_ext.graph.ops import PYTHON
from tf_fingerprint_ext.integration import lists_in_force, load_log, loader_inputs
from tf_fingerprint_ext.integration.flag import current_mode
from tf_fingerprint_ext.integration.loader_inputs import LoaderInput
from tf_fingerprint_ext.kinds.table import OPENED_BY_TENSORFLOW
from tf_fingerprint_ext.memory.destinations import NO_FINGERPRINT, NOT_COMPARED, Destination
from tf_fingerprint_ext.support import garbage, nesting, workers
from tf_fingerprint_ext.support.logs import errors_logged, log, tolerated, warn_of
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification.checking import CheckedFiles, check_files
from tf_fingerprint_ext.verification.expectations import Expected
from tf_fingerprint_ext.verification.policy import LEVEL_OF_FLAG, Level, Policy
from tf_fingerprint_ext.verification.requirements import expected_by_the_gate

if TYPE_CHECKING:  # It imports numpy.
    from tf_fingerprint_ext.running.recording import Probe

_UNCHECKED = "Loading without a check."
# From this size on, the check may run beside the load. TensorFlow loads a smaller model mostly in
# Python, where a second thread costs more than it saves.
_OVERLAP_BYTES = 2**29


@dataclass(frozen=True)
class Loader:
    """How a library's function reads the path that it is given."""

    kind: str  # What it takes the path for.
    file_kind_by_suffix: bool = False  # `kind` then applies only to a folder.
    by_keras: bool = False  # It also reads the Keras metadata in a SavedModel.
    reads_later: bool = False  # It may open the weights again after it has returned.
    is_repeated: bool = False  # Programs call it once for each variable.


@dataclass(frozen=True)
class Load:
    """One load, as its caller asked for it."""

    function: Callable[[Any], Any]  # The library's, which takes the path.
    path: Any  # It may also be an open file, or bytes.
    loader: Loader
    destination: Destination = field(default_factory=Destination)
    expected: Expected | None = None
    deny: frozenset[str] = frozenset()
    probe: "Probe | None" = None
    source: LoaderInput | None = None  # Its files, if they had to be found earlier.
    why_unchecked: str = ""  # Why they cannot be checked, if the caller knows that they cannot.


def checked_load(load: Load) -> Any:
    """Checks the files, calls the library, checks what that gave, and attaches the fingerprint.

    Raises:
        FingerprintMismatchError: the policy refuses the model.
        FingerprintError: the policy must be sure, and the files could not be checked.
    """
    # The log gets one line if we refuse the model, or if a checked load succeeds.
    with load_log.logged(loader_inputs.name_of(load.path)) as log_entry:
        policy = _policy_for(load)
        log_entry.policy = policy
        source = _find_files(load, policy)

        destination = load.destination
        if _can_check_during_load(load, source, policy):
            result, files = _load_during_check(load, source, policy, log_entry)
        else:
            files = _check_and_enforce(load, source, policy, log_entry)
            if files:  # A model that is loaded into notes its weights, to see which ones change.
                destination = destination.before_load()
            try:
                result = _call_library(load, source)
            except Exception as error:
                _report_failure(load, files, error)
                raise

        changed = _changed_files(files, policy)
        if source:
            reads_later = load.loader.reads_later or _is_building_a_graph()
            loader_inputs.keep_what_is_needed(source, reads_later)
        fingerprint = files.verdict.fingerprint if files and not changed else None
        log_entry.was_replaced = bool(changed)
        restored = NOT_COMPARED
        if files and fingerprint:
            with tolerated(not policy.fails_closed, NO_FINGERPRINT):
                restored = destination.compare(result, files)
        # Even a refused `load_weights` has changed the model, so this comes before the decision.
        destination.attach(result, fingerprint, restored)

        _decide_on_loaded(log_entry.path, [*changed, *restored.missing], policy)
        # Only a model that has passed so far is run.
        _decide_on_loaded(log_entry.path, _probe_problems(load, result, fingerprint), policy)
    return result


def hooked_load(load: Load) -> Any:
    """As `checked_load`, unless an outer call has checked the path, or the hooks are idle."""
    if is_nested(load.loader.kind, load.path):
        return load.function(load.path)
    return unchecked_load(load) if is_idle() else checked_load(load)


def unchecked_load(load: Load) -> Any:
    """The result gets no fingerprint, and a model that is loaded into loses the one that it had."""
    result = load.function(load.path)
    load.destination.attach(result, None, NOT_COMPARED)
    return result


def is_nested(kind: str, path: Any) -> bool:
    """Whether an outer call has checked this path, as this kind of model or as any (None)."""
    name = loader_inputs.name_of(path)
    in_progress = nesting.current().loads
    return (kind, name) in in_progress or (None, name) in in_progress


def is_idle() -> bool:
    """Whether the hooks have nothing to do for a load."""
    return not lists_in_force.in_force() and current_mode() == "off"


def _policy_for(load: Load) -> Policy:
    expected = expected_by_the_gate()
    if load.expected:
        expected.insert(0, load.expected)
    return Policy(LEVEL_OF_FLAG[current_mode()], tuple(expected), load.deny, load.loader.by_keras)


def _find_files(load: Load, policy: Policy) -> LoaderInput | None:
    """The files that the library will read. None means that it gets the caller's own path."""
    if load.source:
        return load.source
    needs_copy = not load.why_unchecked and loader_inputs.needs_copy(load.path)
    if policy.checks_nothing and not needs_copy:
        return None
    try:
        if load.why_unchecked:
            raise FingerprintError(load.why_unchecked)
        return loader_inputs.find(load.path, load.loader.kind, load.loader.file_kind_by_suffix)
    except Exception as error:
        problems = error.problems if isinstance(error, FingerprintMismatchError) else ()
        can_go_on = not (needs_copy or policy.fails_closed or policy.flag_refuses(problems))
        if not can_go_on:
            raise
        warn_of(error, _UNCHECKED)
        return None


# The last check for a loader that `is_repeated`, by the versions of the files and the policy.
_last_checked: dict[tuple[object, ...], CheckedFiles] = {}


def _check_and_enforce(
    load: Load, source: LoaderInput | None, policy: Policy, log_entry: load_log.LogEntry
) -> CheckedFiles | None:
    """Raises if the load must not go ahead. The log also names a model that is refused."""
    log_entry.files = _run_check(load, source, policy)
    _decide_on_files(log_entry.files, policy)
    return log_entry.files


@garbage.gc_disabled()
def _run_check(load: Load, source: LoaderInput | None, policy: Policy) -> CheckedFiles | None:
    """None means that there is nothing to check, or that we cannot tell."""
    if source is None or policy.checks_nothing:
        return None
    place = source.place
    key = (place.tree.address, place.name, policy, *source.snapshot.listing.items())
    known = _last_checked.get(key) if load.loader.is_repeated else None
    if known and _is_still_expected(known, policy):
        return known
    try:
        # A record may stand in for the parsing of the files, unless we must be sure.
        trust_record = not policy.fails_closed
        files = check_files(
            place, policy, source.snapshot, for_load=True, trust_record=trust_record
        )
    except Exception as error:
        if policy.fails_closed:
            raise
        warn_of(error, _UNCHECKED)
        return None
    if place.kind in OPENED_BY_TENSORFLOW:
        # The parsed graph can be large, and the load need not share memory with it.
        files = replace(files, findings=replace(files.findings, model=None))
    if load.loader.is_repeated:
        _last_checked.clear()
        _last_checked[key] = files
    return files


def _is_still_expected(files: CheckedFiles, policy: Policy) -> bool:
    """Equal policies can disagree, since a signature may be deleted or expire."""
    found = files.verdict.fingerprint
    if not policy.expected:
        return True
    if found is None or files.verdict.refuses_load:
        return False
    return all(expected.match([found]) for expected in policy.expected)


def _decide_on_files(files: CheckedFiles | None, policy: Policy) -> None:
    """Raises if the load must not go ahead, and logs all else."""
    if files is None:
        return
    verdict, path = files.verdict, files.place.path
    if verdict.refuses_load:
        raise FingerprintMismatchError(path, verdict.problems)
    if policy.by_keras and PYTHON in policy.deny and files.place.kind == SAVED_MODEL:
        raise UsageError(
            f"Keras 2 rebuilds the layers of {printable(path)} from metadata that can hold "
            "Python code, which `deny` cannot rule out. Load it with tfe.load, which ignores that."
        )
    if verdict.problems and policy.level is not Level.OFF:
        log(logging.WARNING, f"Loading all the same. {summarize(path, verdict.problems)}")
    for note in verdict.notes:
        log(logging.INFO, f"{printable(path)}: {note}")


def _can_check_during_load(load: Load, source: LoaderInput | None, policy: Policy) -> bool:
    """Only if a refused result can just be dropped, and no pin, `deny` or "strict" applies."""
    if source is None or policy.fails_closed or not load.destination.is_new:
        return False
    if sum(entry.size for entry in source.snapshot.listing.values()) < _OVERLAP_BYTES:
        return False
    try:
        return workers.thread_count() > 0
    except FingerprintError:  # The check reports a wrong TF_FINGERPRINT_THREADS.
        return False


def _load_during_check(
    load: Load, source: LoaderInput | None, policy: Policy, log_entry: load_log.LogEntry
) -> tuple[Any, CheckedFiles | None]:
    """A refusal is raised in place of the library's result, and also in place of its error."""
    with workers.thread_pool() as threads:  # Ctrl-C leaves this block at once.
        check = threads.start(partial(_check_and_enforce, load, source, policy, log_entry))
        try:
            result = _call_library(load, source)
        except Exception as error:
            _report_failure(load, check.result(), error)
            raise
        return result, check.result()


def _call_library(load: Load, source: LoaderInput | None) -> Any:
    """Runs the library's function. Meanwhile the hooks let the files of this model pass."""
    argument = source.argument if source else load.path
    name = loader_inputs.name_of(argument)
    already_checked = {(source.place.kind if source else None, name)}
    if source and source.place.kind == KERAS and not source.place.name:
        already_checked.update((None, os.path.join(name, file)) for file in source.snapshot.listing)
    # Any load that the library starts from here is of another file than Keras's URL.
    with nesting.within(loads=nesting.current().loads | already_checked, keras_url=None):
        return load.function(argument)


def _report_failure(load: Load, files: CheckedFiles | None, failure: Exception) -> None:
    with errors_logged("The model that failed to load cannot be described."):
        load.destination.after_failure(files)
        if files and not isinstance(failure, FingerprintError):
            load_log.describe_failed_load(files)


def _is_building_a_graph() -> bool:
    """Variables are then restored when a session runs their initializers."""
    tf = sys.modules.get("tensorflow")
    return tf is not None and not tf.compat.v1.executing_eagerly_outside_functions()


def _changed_files(files: CheckedFiles | None, policy: Policy) -> list[Problem]:
    """What was checked must also be what was loaded."""
    if files is None or files.verdict.fingerprint is None:
        return []
    cause = "was replaced between the check and the end of the load"
    remedy = "Load it again. To deploy, fill a new folder and then switch to it."
    try:
        return [Problem(name, "unstable", cause, remedy) for name in files.changed_files()]
    except FingerprintError as error:
        if policy.fails_closed:
            raise
        return [Problem(".", "unreadable", "could not be listed again after the load", str(error))]


def _probe_problems(load: Load, result: Any, fingerprint: Fingerprint | None) -> list[Problem]:
    if load.probe is None:
        return []
    from tf_fingerprint_ext.running import probing  # Late, as it imports numpy.

    return probing.probe_problems(load.probe, result, fingerprint)


def _decide_on_loaded(path: str, problems: list[Problem], policy: Policy) -> None:
    if policy.refuses_after_load(problems):
        raise FingerprintMismatchError(path, problems)
    for problem in problems:
        log(logging.WARNING, f"{NO_FINGERPRINT} {problem}")
