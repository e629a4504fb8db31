"""The check around one load: before TensorFlow reads the model, or beside it, and after."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from absl import logging

from tf_fingerprint_ext.errors import (
    FingerprintMismatchError,
    Problem,
)
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.integration.flag import Mode
from tf_fingerprint_ext.integration.runtime import log
from tf_fingerprint_ext.models.locating import locate
from tf_fingerprint_ext.models.reading import take_snapshot
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing
from tf_fingerprint_ext.support.text import printable
from tf_fingerprint_ext.verification.checking import Examination, examine
from tf_fingerprint_ext.verification.pins import Expected

# From this size on, a check that cannot stop the load runs beside it. TensorFlow loads a smaller
# model mostly in Python, where a second thread costs more than it saves.
_OVERLAP_BYTES = 2**29


class Gate:
    def __init__(self, mode: Mode, pin: Expected | None) -> None:
        self._mode, self._pin = mode, pin
        self.tolerant = mode == "warn" and not pin
        self._running: Future[Examination] | None = None
        self._examined: Examination | None = None

    def open(self, path: Any, since: Listing | None) -> None:
        place = locate(path)
        listing = take_snapshot(place).listing if since is None else since
        run = partial(
            examine,
            place,
            self._pin,
            self._mode == "strict",
            trust_record=self.tolerant,
            for_load=True,
            snapshot=Snapshot(place.tree, listing),
        )
        if self.tolerant and sum(entry.size for entry in listing.values()) >= _OVERLAP_BYTES:
            pool = ThreadPoolExecutor(1)
            self._running = pool.submit(run)
            pool.shutdown(wait=False)
        else:
            self._judge(run())

    def wait(self) -> None:
        if self._running:
            self._judge(self._running.result())

    def _judge(self, examined: Examination) -> None:
        report = examined.report
        failure = FingerprintMismatchError(report.path, report.problems)
        if not examined.admitted or (self._mode == "strict" and not report.ok):
            raise failure
        if self._mode != "off" and not report.ok:
            log(logging.WARNING, f"Loading all the same. {failure}")
        for note in report.notes:
            log(logging.INFO, f"{printable(report.path)}: {note}")
        self._examined = examined

    def close(self) -> Fingerprint | None:
        """The fingerprint of what was checked, provided that it is also what was loaded."""
        if self._examined is None:
            return None
        cause = "was replaced between the check and the end of the load"
        remedy = "Load it again. To deploy, fill a new folder and then switch to it."
        problems = [Problem(n, "unstable", cause, remedy) for n in self._examined.changed_files()]
        if problems:
            raise FingerprintMismatchError(self._examined.report.path, problems)
        return self._examined.report.fingerprint
