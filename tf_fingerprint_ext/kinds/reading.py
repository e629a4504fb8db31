"""Reads one version of a model of any kind, and looks again to be sure that it was one."""

from collections.abc import Mapping

from tf_fingerprint_ext.errors import FingerprintMismatchError, ProblemError, problems_raised
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.scheme import hashing
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing, changed_meanwhile
from tf_fingerprint_ext.support import garbage


def take_snapshot(place: Place) -> Snapshot:
    with problems_raised(place.path):
        return Snapshot(place.tree, kind_of(place).list_files(place))


@garbage.gc_disabled()
def read_model(place: Place, snapshot: Snapshot | None = None) -> Model:
    """Raises FingerprintMismatchError if the model is damaged, or changes while it is read."""
    snapshot = snapshot or take_snapshot(place)
    with problems_raised(place.path, place.name or "."):
        model = kind_of(place).read(place, snapshot)
    require_unchanged(place, snapshot.listing, model.files)
    return model


def require_unchanged(place: Place, before: Listing, files: Mapping[str, FileDigest]) -> None:
    if changed := changed_files(place, before, files):
        raise FingerprintMismatchError(place.path, map(changed_meanwhile, changed))


def changed_files(place: Place, before: Listing, files: Mapping[str, FileDigest]) -> list[str]:
    """What has changed since `before`, of the files that were hashed or that a loader reads."""
    kind = kind_of(place)
    try:
        now = kind.list_files(place)
    except ProblemError as error:
        if error.problem.kind != "unstable":
            return [error.problem.file]
        now = {}
    names = sorted(
        name
        for name, entry in (before | now).items()
        if name in files or kind.loader_reads(name, entry)
    )
    changed = [n for n in names if n not in before or not before[n].is_same_version(now.get(n))]
    if changed:
        return changed
    # A chmod or a hard link looks just like a write that put the old time back. The bytes tell.
    touched = [n for n in names if n in files and before[n].touched != now[n].touched]
    return _differing(place, Snapshot(place.tree, now), touched, files) if touched else []


def _differing(
    place: Place, snapshot: Snapshot, names: list[str], files: Mapping[str, FileDigest]
) -> list[str]:
    try:
        again = dict(kind_of(place).read(place, snapshot).files)
        for name in set(names).difference(again):
            size = snapshot.listing[name].size
            again[name] = FileDigest(size, hashing.digest_stream(snapshot.blocks(name)))
    except (ProblemError, FingerprintMismatchError):
        return names
    return [name for name in names if again[name] != files[name]]
