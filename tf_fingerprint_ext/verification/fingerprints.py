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
    """Reads a model's record. Nothing else is read, so nothing is checked.

    Args:
        export_dir: A SavedModel, a `.keras` file or a lone `fingerprint.pb`.

    Returns:
        The fingerprint as it was recorded.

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
    """Records the fingerprint in a model, atomically.

    Args:
        export_dir: A SavedModel or a `.keras` file.
        force: Replaces a record that the files contradict.
        parents: Added to those that the record already holds for this model.

    Returns:
        The fingerprint.

    Raises:
        FingerprintMismatchError: the model is incomplete or, unless `force` is set, it does not
            match the fingerprint or the CRCs that it already has.
        FingerprintError: the path is not a model that can hold a record, or cannot be written.
    """
    given = parse_parents(parents)
    return record(locate(export_dir), force, lambda _: given).fingerprint


@garbage.gc_disabled()
def record(place: Place, force: bool, parents_of: ParentsOf, is_fresh: bool = False) -> Recorded:
    with problems_raised(place.path, place.name or "."):
        return kind_of(place).write_record(place, force, parents_of, is_fresh)


def compute_fingerprint(export_dir: PathLike) -> Fingerprint:
    """Computes a model's fingerprint from its content. It never reads the record.

    Args:
        export_dir: The model's folder, file, archive or URL.

    Returns:
        The fingerprint.

    Raises:
        FingerprintMismatchError: the model is incomplete or cannot be parsed.
        FingerprintError: the path is not a model, or cannot be read.
    """
    with garbage.gc_disabled():
        return read_model(locate(export_dir)).full_fingerprint()
