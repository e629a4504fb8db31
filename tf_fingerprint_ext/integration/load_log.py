"""Logs how one load ended: for the event log, for the approved lists, and if the library failed."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.errors import FingerprintError, FingerprintMismatchError
from tf_fingerprint_ext.integration import lists_in_force
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.memory import tracking
from tf_fingerprint_ext.models.model import Summary, TensorSpec
from tf_fingerprint_ext.storage.private import PrivateTree
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.support import nesting
from tf_fingerprint_ext.support.logs import errors_logged, log
from tf_fingerprint_ext.text import count, printable, shape_text, shown_path, some
from tf_fingerprint_ext.verification import event_log
from tf_fingerprint_ext.verification.checking import CheckedFiles
from tf_fingerprint_ext.verification.policy import Policy


@dataclass
class LogEntry:
    """What is known of a load so far. A refusal can come at any step."""

    path: str
    resolved: str
    policy: Policy | None = None
    files: CheckedFiles | None = None
    was_replaced: bool = False  # Then `files` may not be what was loaded.


@contextlib.contextmanager
def logged(path: str) -> Iterator[LogEntry]:
    """Logs the load in the block as refused if we raise, and otherwise as loaded or accepted."""
    path = shown_path(nesting.current().keras_url or path)
    entry = LogEntry(path, event_log.resolve(path))
    is_gated = bool(lists_in_force.in_force())
    try:
        yield entry
    except FingerprintError as error:
        if is_gated:
            lists_in_force.log_verdict(False, f"Refused {path}. {_in_one_line(error)}")
        if file := event_log.log_file():
            event_log.write_event(file, "refused", _details(entry))
        raise
    if entry.files is None or entry.policy is None:
        return
    fingerprint = entry.files.verdict.fingerprint
    signers = event_log.signers_of(fingerprint, entry.policy.expected)
    if is_gated:
        signed = f", signed by {', '.join(signers)}" if signers else ""
        lists_in_force.log_verdict(True, f"Accepted {path}. The model is {fingerprint}{signed}.")
    if file := event_log.log_file():
        from tf_fingerprint_ext.integration import unloading  # Late, as it hooks forks and exits.

        details = _details(entry) | {"signers": signers, "load": unloading.next_number()}
        event_log.write_event(file, "accepted" if entry.policy.expected else "loaded", details)
        with errors_logged("The log will not say when this model is unloaded."):
            unloading.watch(file, details, tracking.holders_of(fingerprint))


def _details(entry: LogEntry) -> dict[str, Any]:
    pin, remark, resolved = None, "", entry.resolved
    if entry.files and entry.policy:
        place, fingerprint = entry.files.place, entry.files.verdict.fingerprint
        is_a_copy = isinstance(place.tree, PrivateTree) or nesting.current().keras_url
        if place.tree.local_path and not is_a_copy:
            resolved = join(place.tree.address, place.name)
        if fingerprint and not entry.was_replaced:
            pin = fingerprint.pin
            remark = event_log.remarks_on(fingerprint, entry.policy.expected)
    return event_log.describe(entry.path, pin, remark, resolved)


def _in_one_line(error: FingerprintError) -> str:
    if not isinstance(error, FingerprintMismatchError):
        return str(error)
    with_id_first = sorted(error.problems, key=lambda problem: problem.kind != "unexpected-id")
    return " ".join(map(str, with_id_first[:3]))


def describe_failed_load(files: CheckedFiles) -> None:
    from tf_fingerprint_ext.kinds.load_advice import load_advice  # Late, as few loads fail.

    if files.verdict.fingerprint:
        what = f"{printable(files.place.path)} is {kind_of(files.place).title}"
        advice = load_advice(files.model, "Import them first, or pass `custom_objects=`.")
        log(logging.WARNING, f"The load failed. {what}. {_facts(files.model.summary())} {advice}")


def _facts(summary: Summary) -> str:
    facts = []
    if summary.parameters is not None:
        facts.append(f"It has {count(summary.parameters, 'parameter')}.")
    if summary.weights_only:
        facts.append("It holds weights only, so it loads only into a model that your code builds.")
    for title, specs in (("Inputs", summary.inputs), ("Outputs", summary.outputs)):
        if specs:
            facts.append(f"{title}: {some([_spec_text(spec) for spec in specs])}.")
    return printable(" ".join(facts))


def _spec_text(spec: TensorSpec) -> str:
    dims = None if spec.shape is None else [-1 if size is None else size for size in spec.shape]
    return " ".join(filter(None, (spec.name, spec.dtype, "" if dims is None else shape_text(dims))))
