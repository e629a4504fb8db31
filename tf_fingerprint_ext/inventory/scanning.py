"""Finds the models under a folder and reads them in parallel."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import EllipsisType

from tf_fingerprint_ext.errors import FingerprintMismatchError, ProblemError
from tf_fingerprint_ext.fingerprint import SAVED_MODEL
from tf_fingerprint_ext.inventory import opening
from tf_fingerprint_ext.inventory.results import Finding, failure
from tf_fingerprint_ext.inventory.results import ScanResult as ScanResult  # Pickles name it here.
from tf_fingerprint_ext.inventory.walking import Lead
from tf_fingerprint_ext.models import near_misses
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.models.reading import read_model, take_snapshot
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.verification import stated
from tf_fingerprint_ext.verification.approved import Approved, read_approved
from tf_fingerprint_ext.verification.checking import examine
from tf_fingerprint_ext.verification.pins import Expected
from tf_fingerprint_ext.verification.record import Record


@dataclass(frozen=True)
class Options:
    verify: bool = False
    use_records: bool = False
    all_kinds: bool = False
    approved: Expected | None = None


def parse_options(
    verify: bool, use_records: bool, all_kinds: bool, approved: Approved | EllipsisType
) -> Options:
    if approved is ...:
        return Options(verify, use_records, all_kinds)
    return Options(verify, use_records=False, all_kinds=True, approved=read_approved(approved))


def scan(
    root: PathLike,
    *,
    verify: bool = False,
    use_records: bool = False,
    all_kinds: bool = False,
    approved: Approved | EllipsisType = ...,
) -> Iterator[ScanResult]:
    """Yields a result for each model under `root`, in order of path, as it becomes ready.

    IDs come from the content, unless `use_records` lets a model's `fingerprint.pb` speak for it.
    With `verify`, each model is checked as `tfe.verify` does. `all_kinds` adds Keras files, HDF5
    files, checkpoints and archives to SavedModels. With `approved`, a model of any kind that is
    not on that list fails. A bad model is a result with problems, and the scan goes on.

    Raises:
        FingerprintError: `root` is no folder, archive or model, or the list cannot be used.
    """
    findings = survey(root, parse_options(verify, use_records, all_kinds, approved))
    return (finding for finding in findings if isinstance(finding, ScanResult))


def survey(root: PathLike, options: Options) -> Iterator[Finding]:
    """As `scan`, with what was skipped and the notes among the results."""
    leads = opening.leads_from(opening.root_at(root), options.all_kinds)
    return opening.follow_all(leads, partial(read_lead, options))


def read_lead(options: Options, lead: Lead, place: Place) -> ScanResult:
    snapshot = take_snapshot(place) if lead.listed is None else Snapshot(place.tree, lead.listed)
    result = _read(options, lead.path, place, snapshot)
    if lead.listed is None or result.ok or result.storage_failed:
        return result
    fresh = take_snapshot(place)  # The bulk listing is as old as the scan.
    return result if fresh.listing == lead.listed else _read(options, lead.path, place, fresh)


@collector.paused()
def _read(options: Options, path: str, place: Place, snapshot: Snapshot) -> ScanResult:
    if place.kind == SAVED_MODEL:
        near_misses.refuse_chunked(place.tree, snapshot.listing)
    try:
        judge = _verified if options.verify else _identified
        result = judge(options, path, place, snapshot)
    except FingerprintMismatchError as error:
        result = failure(path, error)
    if not result.ok and (record := _record(place, snapshot.listing)):
        result = replace(result, _recorded=record.fingerprint)
    files = _sizes(path, place, snapshot.listing)
    return replace(result, size=sum(files.values()), _files=files)


def _verified(options: Options, path: str, place: Place, snapshot: Snapshot) -> ScanResult:
    expected = [options.approved] if options.approved else []
    examined = examine(place, expected, strict=False, snapshot=snapshot)
    report, model = examined.report, examined.model
    return ScanResult(
        path,
        report.fingerprint,
        problems=report.problems,
        partial=report.partial,
        _aliases=(model.fingerprint, *model.alternatives()) if model else (),
    )


def _identified(options: Options, path: str, place: Place, snapshot: Snapshot) -> ScanResult:
    record = _record(place, snapshot.listing)
    trusted = options.use_records and place.kind == SAVED_MODEL
    if trusted and record and _sizes_match(record, snapshot.listing):
        return ScanResult(path, record.fingerprint, source="record")
    model = read_model(place, snapshot)
    found, aliases = model.full_fingerprint(), tuple(model.alternatives())
    if record and record.fingerprint in (found, *aliases):
        found = replace(found, parents=record.fingerprint.parents)
    approved = options.approved
    if approved and not any(map(approved.admits, (found, *aliases))):
        return ScanResult(path, found, problems=(approved.refusal(found, model.pinned),))
    return ScanResult(path, found, _aliases=aliases)


def _record(place: Place, listing: Listing) -> Record | None:
    try:
        if place.kind == SAVED_MODEL:
            record = stated.load_record(place.tree, listing=listing)
        else:
            record = stated.record_of(place)
    except (ProblemError, FingerprintMismatchError):
        return None
    return record if record and record.fingerprint.id else None


def _sizes_match(record: Record, listing: Listing) -> bool:
    """It costs nothing to see that a record is stale this way, though never that it is right."""
    return all(name in listing and listing[name].size == f.size for name, f in record.files.items())


def _sizes(path: str, place: Place, listing: Listing) -> dict[Hashable, int]:
    lasting = not isinstance(place.tree, ArchiveTree)  # An unpacked file's inode is used again.
    return {
        (lasting and entry.identity) or (path, name): entry.size
        for name, entry in listing.items()
        if entry.kind == "file"
    }
