"""Computes, reads and records the fingerprint of a model of any kind."""

from tf_fingerprint_ext.errors import ProblemError, problems_raised
from tf_fingerprint_ext.fingerprint import Fingerprint, Parents, parse_parents
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.saved_model.fingerprint_file import record_file, require_record
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.models.records import ParentsOf, Recorded
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.support import garbage


def read_fingerprint(export_dir: PathLike) -> Fingerprint:
    """The fingerprint as recorded. Only the record is read, so nothing is checked.

    Raises:
        FingerprintMismatchError: the record is missing or corrupt.
        FingerprintError: the path is not a model, or cannot be read.
    """
    if lone := record_file(export_dir):
        return require_record(*lone).fingerprint
    place = locate(export_dir)
    with problems_raised(place.path):
        if found := kind_of(place).read_record(place):
            return found.fingerprint
        raise ProblemError(kind_of(place).lack_of_record(place))


def write_fingerprint(
    export_dir: PathLike, *, force: bool = False, parents: Parents = ()
) -> Fingerprint:
    """Records the fingerprint in a SavedModel or a .keras file, atomically, and returns it.

    `parents` are added to those that the record already holds for this model.

    Raises:
        FingerprintMismatchError: the model is incomplete or, unless `force` is set, it does not
            match the fingerprint or the CRCs that it already has.
        FingerprintError: the path is not a model that can hold a record, or cannot be written.
    """
    given = parse_parents(parents)
    return record(locate(export_dir), force, lambda _: given).fingerprint


@garbage.paused()
def record(place: Place, force: bool, parents_of: ParentsOf, is_fresh: bool = False) -> Recorded:
    with problems_raised(place.path, place.name or "."):
        return kind_of(place).write_record(place, force, parents_of, is_fresh)


def compute_fingerprint(export_dir: PathLike) -> Fingerprint:
    """Computes a model's fingerprint from its content. It never reads the record.

    Raises:
        FingerprintMismatchError: the model is incomplete or cannot be parsed.
        FingerprintError: the path is not a model, or cannot be read.
    """
    with garbage.paused():
        return read_model(locate(export_dir)).full_fingerprint()
