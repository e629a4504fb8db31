"""Reads what `fingerprint.pb` says, and nothing else."""

from tf_fingerprint_ext.errors import (
    LimitError,
    MalformedError,
    Problem,
    ProblemError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import PARTS, Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.models import damage
from tf_fingerprint_ext.models.locating import PathLike, find_model, folder_at, split
from tf_fingerprint_ext.scheme.identity import model_id
from tf_fingerprint_ext.storage import local as storage
from tf_fingerprint_ext.storage.local import Folder
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.verification.record import NewerSchemeError, Record, decode_record

REWRITE = (
    "Copy the model again from its source or, if you trust the other files, run "
    "`tf-fingerprint write --force`."
)


def no_fingerprint(cause: str) -> Problem:
    remedy = "Run `tf-fingerprint write` on a copy that you trust, or save with `tfe.save`."
    return Problem(layout.RECORD, "no-fingerprint", cause, remedy)


ABSENT = no_fingerprint("is missing, so the model has no fingerprint")
ONLY_ZEROS = no_fingerprint("holds only zeros, so the model has no fingerprint")
ONLY_NATIVE = no_fingerprint("holds only TensorFlow's own fingerprint, which misses many changes")


def load_record(folder: Folder, name: str = layout.RECORD) -> Record | None:
    """None if there is no such file. Raises ProblemError if there is one that cannot be used."""
    entry = folder.entry(name)
    if entry is None:
        return None
    if problem := damage.unusable(folder, name, entry):
        raise ProblemError(problem)
    if not entry.size:
        raise ProblemError(Problem(name, "empty", "is empty", REWRITE))
    if entry.size > limits.RECORD_BYTES:
        raise ProblemError(LimitError("its size in bytes", limits.RECORD_BYTES).problem(name))
    try:
        record = decode_record(storage.read(folder, name, entry.size))
        stated = record.fingerprint
        if stated.id and stated.id != model_id({part: getattr(stated, part) for part in PARTS}):
            raise MalformedError("its ID does not follow from its parts")
    except MalformedError as error:
        raise ProblemError(Problem(name, error.kind, f"is corrupt: {error}", REWRITE)) from error
    except NewerSchemeError as error:
        cause = f"has {error}, which this release does not know"
        remedy = "Upgrade tf_fingerprint_ext."
        raise ProblemError(Problem(name, "newer-scheme", cause, remedy)) from error
    return record


def record_file(path: PathLike) -> tuple[Folder, str] | None:
    """The folder and name if `path` is a lone record, whatever it was renamed to."""
    file = folder_at(path)
    entry = file.entry("")
    if entry is None or entry.kind != "file":
        return None
    folder, name = split(file)
    others = (layout.GRAPH, layout.KERAS_METADATA)
    return (folder, name) if name.endswith(".pb") and name not in others else None


def require_record(folder: Folder, name: str = layout.RECORD) -> Record:
    with problems_raised(folder.path):
        record = load_record(folder, name)
        if record is None:
            raise ProblemError(ABSENT)
    return record


def read_fingerprint(export_dir: PathLike) -> Fingerprint:
    """The fingerprint as recorded. Only `fingerprint.pb` is read, so nothing is checked.

    Raises:
        FingerprintMismatchError: the file is missing or corrupt.
        FingerprintError: the path is not a SavedModel, or cannot be read.
    """
    lone = record_file(export_dir)
    return (require_record(*lone) if lone else require_record(find_model(export_dir))).fingerprint
