"""Writes a copy of a model in the bytes that every build of it has."""

from tf_fingerprint_ext.errors import FingerprintMismatchError, problems_raised
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.normalizing.in_place import (
    NotReproducibleError,
    record_reproducibly,
    require_rewritable,
)
from tf_fingerprint_ext.publishing import claiming, copying, targets
from tf_fingerprint_ext.publishing.copying import Copy
from tf_fingerprint_ext.publishing.targets import Target
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification.fingerprints import record


def normalize(source: PathLike, target: PathLike) -> Fingerprint:
    """Writes a copy of a model in the bytes that every build of it has.

    Args:
        source: A SavedModel or a `.keras` file. It is never changed.
        target: Where the copy goes. One that is named as an archive is written as one. If it
            exists, it must hold these very bytes.

    Returns:
        The fingerprint of the copy, which has the same ID and a record.

    Raises:
        FingerprintMismatchError: the source is damaged, or does not match its record.
        FingerprintError: the model is of another kind, the target holds something else, or the
            storage failed.
    """
    place = locate(source)
    require_rewritable(place)
    with problems_raised(place.path):
        where = targets.target_for(place, target)
        with targets.workspace(where) as workspace:
            name = place.name if where.is_archive else where.name
            copy = copying.copy_model(place, workspace, name, where.is_archive, tidy=True)
            try:
                fingerprint = _rewritten(copy)
            except FingerprintMismatchError as error:
                raise FingerprintMismatchError(place.path, error.problems) from None
            if where.is_archive:
                copy = copy.packed(where.name)
            if not targets.deliver(copy, where) and not _is_there(copy, where):
                raise where.taken("other bytes")
    return fingerprint


def _rewritten(copy: Copy) -> Fingerprint:
    # This checks the copy with the record or the CRCs that it has, so damage is never recorded.
    before = record(copy.place, False, lambda _: ()).fingerprint
    after = record_reproducibly(copy.place, lambda _: before.parents).fingerprint
    if after.id != before.id:
        raise NotReproducibleError(
            f"Cannot give {printable(copy.place.path)} reproducible bytes: its ID would change. "
            "The model is whole, and can be used as it is."
        )
    return after


def _is_there(copy: Copy, target: Target) -> bool:
    entry = target.folder.entry("")
    if entry is None or entry.kind != "folder":
        return False
    if target.owns_folder:
        there = {n: e for n, e in target.folder.walk("").items() if not layout.is_clutter(n)}
    else:
        file = target.folder.entry(target.name)
        there = {target.name: file} if file else {}
    ours = copy.files()
    if _kinds_and_sizes(there) != _kinds_and_sizes(ours.listing):
        return False
    return claiming.file_digests(Snapshot(target.folder, there)) == claiming.file_digests(ours)


def _kinds_and_sizes(listing: Listing) -> dict[str, tuple[str, int]]:
    return {name: (entry.kind, entry.size) for name, entry in listing.items()}
