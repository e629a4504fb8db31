"""Reads what a model's record says, and nothing else."""

from tf_fingerprint_ext.errors import (
    LimitError,
    Problem,
    ProblemError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import SAVED_MODEL, Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.models import damage
from tf_fingerprint_ext.models.locating import locate
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage import archives, paths
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree, stays_inside
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.verification import other_kinds
from tf_fingerprint_ext.verification.record import (
    REWRITE,
    Record,
    begins_as_record,
    leads_out,
    open_record,
)

_ATTEMPTS = 20
_HEAD_BYTES = 1024


def no_fingerprint(cause: str) -> Problem:
    remedy = "Run `tf-fingerprint write` on a copy that you trust, or save with `tfe.save`."
    return Problem(layout.RECORD, "no-fingerprint", cause, remedy)


ABSENT = no_fingerprint("is missing, so the model has no fingerprint")
ONLY_ZEROS = no_fingerprint("holds only zeros, so the model has no fingerprint")
ONLY_NATIVE = no_fingerprint("holds only TensorFlow's own fingerprint, which misses many changes")


def load_record(
    folder: Tree, name: str = layout.RECORD, listing: Listing | None = None
) -> Record | None:
    """None if there is no such file. Raises ProblemError if there is one that cannot be used.

    Give the folder's `listing` if it is at hand.
    """
    data = _read_latest(folder, name, folder.entry(name) if listing is None else listing.get(name))
    if data is None:
        return None
    record = open_record(data, name)
    for file in record.files if listing is not None else ():
        if not stays_inside(file) and file not in (listing or ()):
            raise ProblemError(Problem(name, "corrupt", f"is corrupt: {leads_out(file)}", REWRITE))
    return record


def _read_latest(folder: Tree, name: str, entry: Entry | None) -> bytes | None:
    """Another `write` may replace the file at any moment, and that is no fault."""
    attempts = 0
    while entry is not None:
        try:
            return _read(Snapshot(folder, {name: entry}), name)
        except ProblemError as error:
            attempts += 1
            if error.problem.kind != "unstable" or attempts == _ATTEMPTS:
                raise
        entry = folder.entry(name)
    return None


def _read(files: Snapshot, name: str) -> bytes:
    if problem := damage.unusable(files, name):
        raise ProblemError(problem)
    if not files.listing[name].size:
        raise ProblemError(Problem(name, "empty", "is empty", REWRITE))
    if files.listing[name].size > limits.RECORD_BYTES:
        raise ProblemError(LimitError("its size in bytes", limits.RECORD_BYTES).problem(name))
    return files.read(name)


def record_file(path: PathLike) -> tuple[Tree, str] | None:
    """The folder and name if `path` is a lone record, whatever it was renamed to."""
    file = paths.tree_at(path)
    name = file.split()[1]
    if not name.endswith(".pb") or name in (layout.GRAPH, layout.KERAS_METADATA):
        return None
    with problems_raised(file.path):
        file, entry = archives.enter(file)
        if entry is None or entry.kind != "file":
            return None
        folder = file.split()[0]
        head = Snapshot(folder, {name: entry}).read(name, 0, min(entry.size, _HEAD_BYTES))
    return (folder, name) if name == layout.RECORD or begins_as_record(head) else None


def require_record(folder: Tree, name: str = layout.RECORD) -> Record:
    with problems_raised(folder.path):
        record = load_record(folder, name)
        if record is None:
            raise ProblemError(ABSENT)
    return record


def record_of(place: Place) -> Record:
    """Raises FingerprintMismatchError if the model has none, or a damaged one."""
    if place.kind == SAVED_MODEL:
        return require_record(place.tree)
    return other_kinds.stated_record(place)


def read_fingerprint(export_dir: PathLike) -> Fingerprint:
    """The fingerprint as recorded. Only the record is read, so nothing is checked.

    Raises:
        FingerprintMismatchError: the record is missing or corrupt.
        FingerprintError: the path is not a model, or cannot be read.
    """
    lone = record_file(export_dir)
    return (require_record(*lone) if lone else record_of(locate(export_dir))).fingerprint
