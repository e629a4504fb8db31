"""The check around one load: before TensorFlow reads the model, or beside it, and after."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from absl import logging

from tf_fingerprint_ext.errors import (
    FingerprintMismatchError,
    Problem,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.integration.flag import Mode
from tf_fingerprint_ext.integration.runtime import log
from tf_fingerprint_ext.models.locating import find_model
from tf_fingerprint_ext.storage import local as storage
from tf_fingerprint_ext.storage.local import Entry, Folder
from tf_fingerprint_ext.support.text import printable
from tf_fingerprint_ext.verification.checking import Report, check

Listing = dict[str, Entry]

# From this size on, a check that cannot stop the load runs beside it. TensorFlow loads a smaller
# model mostly in Python, where a second thread costs more than it saves.
_OVERLAP_BYTES = 2**29


class Gate:
    def __init__(self, mode: Mode, pin: str | None) -> None:
        self._mode, self._pin = mode, pin
        self.tolerant = mode == "warn" and not pin
        self._before: tuple[Folder, Listing] | None = None
        self._running: Future[Report] | None = None
        self._report: Report | None = None

    def open(self, path: Any, since: Listing | None) -> None:
        folder = find_model(path)
        with problems_raised(folder.path):
            listing = storage.list_model(folder) if since is None else since
        self._before = folder, listing
        run = partial(check, folder, self._pin, self._mode == "strict", self.tolerant)
        if self.tolerant and sum(entry.size for entry in listing.values()) >= _OVERLAP_BYTES:
            pool = ThreadPoolExecutor(1)
            self._running = pool.submit(run)
            pool.shutdown(wait=False)
        else:
            self._judge(run())

    def wait(self) -> None:
        if self._running:
            self._judge(self._running.result())

    def _judge(self, report: Report) -> None:
        failure = FingerprintMismatchError(report.path, report.problems)
        unpinned = self._pin and (report.fingerprint is None or report.fingerprint.id != self._pin)
        if unpinned or (self._mode == "strict" and not report.ok):
            raise failure
        if self._mode != "off" and not report.ok:
            log(logging.WARNING, f"Loading all the same. {failure}")
        for note in report.notes:
            log(logging.INFO, f"{printable(report.path)}: {note}")
        self._report = report

    def close(self) -> Fingerprint | None:
        """The fingerprint of what was checked, provided that it is also what was loaded."""
        if self._before is None or self._report is None:
            return None
        folder, before = self._before
        with problems_raised(folder.path):
            after = storage.list_model(folder) if folder.entry("") else {}
        used = {n for n in before if n.startswith((layout.ASSETS, layout.TEXT_GRAPH, "variables/"))}
        cause = "was replaced between the check and the end of the load"
        remedy = "Load it again. To deploy, fill a new folder and then switch to it."
        problems = [
            Problem(n, "unstable", cause, remedy) for n in storage.changes(before, after, used)
        ]
        if problems:
            raise FingerprintMismatchError(folder.path, problems)
        return self._report.fingerprint
