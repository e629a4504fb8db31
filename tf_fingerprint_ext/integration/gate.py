"""Decides whether one load may go ahead, and whether what was loaded is what was checked."""

import sys
from dataclasses import dataclass, replace

from absl import logging

from tf_fingerprint_ext.errors import FingerprintMismatchError, Problem, UsageError, summarize
from tf_fingerprint_ext.fingerprint import SAVED_MODEL, Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.integration.flag import Mode
from tf_fingerprint_ext.integration.runtime import log
from tf_fingerprint_ext.integration.sources import Source
from tf_fingerprint_ext.models.effect import PYTHON
from tf_fingerprint_ext.scheme.other_ids import LAYER_NAMES, VARIABLE_NAMES
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.support.text import printable
from tf_fingerprint_ext.verification.checking import Examination, examine
from tf_fingerprint_ext.verification.pins import Expected, bare_id_warning

# What the Python loaders read of the files that only a pin covers.
_READ_BY_TENSORFLOW = (layout.VARIABLES, layout.GRAPH, layout.TEXT_GRAPH)


@dataclass(frozen=True)
class Terms:
    """What a model must meet. Only `mode` is the flag's business."""

    mode: Mode
    expected: tuple[Expected, ...] = ()  # Each must hold: `expect=`, and every approved list.
    deny: frozenset[str] = frozenset()

    @property
    def binding(self) -> bool:
        return bool(self.expected or self.deny)

    @property
    def tolerant(self) -> bool:
        return self.mode != "strict" and not self.binding


@collector.paused()
def inspect(source: Source, terms: Terms) -> Examination:
    examined = examine(
        source.place,
        terms.expected,
        terms.mode == "strict",
        terms.deny,
        trust_record=terms.tolerant,
        for_load=True,
        snapshot=source.snapshot,
    )
    # The parsed graph can be large, and the load need not share memory with it.
    return replace(examined, findings=replace(examined.findings, model=None))


def judge(examined: Examination, terms: Terms, by_keras: bool, matches_names: bool) -> None:
    """Raises FingerprintMismatchError if the load must not go ahead, and logs all else."""
    report = examined.report
    if not examined.admitted or (terms.mode == "strict" and not report.ok):
        raise FingerprintMismatchError(report.path, report.problems)
    if by_keras and PYTHON in terms.deny and examined.place.kind == SAVED_MODEL:
        raise UsageError(
            f"Keras 2 rebuilds the layers of {printable(report.path)} from metadata that can hold "
            "Python code, which `deny` cannot rule out. Load it with tfe.load, which ignores that."
        )
    if terms.mode != "off" and not report.ok:
        log(logging.WARNING, f"Loading all the same. {summarize(report.path, report.problems)}")
    for note in report.notes:
        log(logging.INFO, f"{printable(report.path)}: {note}")
    unpinned = [name for name in examined.unpinned if _loader_reads(name, by_keras, matches_names)]
    if unpinned and report.fingerprint:
        warning = bare_id_warning(report.fingerprint, unpinned)
        log(logging.WARNING, f"{printable(report.path)}: {warning}")


def _loader_reads(name: str, by_keras: bool, matches_names: bool) -> bool:
    if name in (LAYER_NAMES, VARIABLE_NAMES):
        return matches_names
    if name == layout.HUB_MODULE:
        return "tensorflow_hub" in sys.modules
    return name.startswith(_READ_BY_TENSORFLOW) or (by_keras and name == layout.KERAS_METADATA)


def confirm(examined: Examination) -> Fingerprint | None:
    """The fingerprint of what was checked, provided that it is also what was loaded."""
    if examined.report.fingerprint is None:
        return None
    cause = "was replaced between the check and the end of the load"
    remedy = "Load it again. To deploy, fill a new folder and then switch to it."
    if problems := [Problem(name, "unstable", cause, remedy) for name in examined.changed_files()]:
        raise FingerprintMismatchError(examined.report.path, problems)
    return examined.report.fingerprint
