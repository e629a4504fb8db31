"""Finds the models under a folder and reads them in parallel."""

import hashlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import EllipsisType

from tf_fingerprint_ext.errors import FingerprintMismatchError, ProblemError
from tf_fingerprint_ext.formats.lockfile import EVERY_KIND
from tf_fingerprint_ext.inventory import opening
from tf_fingerprint_ext.inventory.results import Finding
from tf_fingerprint_ext.inventory.results import ScanResult as ScanResult  # Pickles name it here.
from tf_fingerprint_ext.inventory.walking import Lead
from tf_fingerprint_ext.kinds.reading import read_model, take_snapshot
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Findings, Record
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.verification.approved_lists import Approved, read_approved
from tf_fingerprint_ext.verification.checking import examine
from tf_fingerprint_ext.verification.pins import Expected
from tf_fingerprint_ext.verification.policy import Policy, judge


@dataclass(frozen=True)
class Options:
    verify: bool = False
    use_records: bool = False
    covers: int = 1  # The version of the lock file whose kinds are read.
    approved: Expected | None = None
    allow_unrecorded: bool = False
    sha256: bool = False


def parse_options(
    verify: bool, use_records: bool, all_kinds: bool, approved: Approved | EllipsisType
) -> Options:
    if approved is ...:
        return Options(verify, use_records, EVERY_KIND if all_kinds else 1)
    expected = read_approved(approved)
    return Options(verify, False, expected.covers, expected)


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
    leads = opening.leads_from(opening.root_at(root), options.covers)
    return opening.follow_all(leads, partial(read_lead, options))


def read_lead(options: Options, lead: Lead, place: Place) -> ScanResult:
    snapshot = take_snapshot(place) if lead.listed is None else Snapshot(place.tree, lead.listed)
    result = _read(options, lead.path, place, snapshot)
    if result.ok or result.storage_failed or not (lead.listed or lead.candidates):
        return result
    place = replace(place, candidates=None)
    fresh = take_snapshot(place)  # What the lead lists is as old as the scan.
    return result if fresh.listing == snapshot.listing else _read(options, lead.path, place, fresh)


@collector.paused()
def _read(options: Options, path: str, place: Place, snapshot: Snapshot) -> ScanResult:
    files = _sizes(path, place, snapshot.listing)
    sized = ScanResult(path, size=sum(files.values()), _files=files)
    record = None if options.verify else _record(place, snapshot)
    if options.use_records and record and _sizes_match(record, snapshot.listing):
        return replace(sized, fingerprint=record.fingerprint, source="record")
    policy = replace(Policy.expecting(options.approved), allow_unrecorded=options.allow_unrecorded)
    if options.verify:
        examined = examine(place, policy, snapshot)
        findings, verdict = examined.findings, examined.verdict
        found = verdict.fingerprint
    else:
        findings = _content(place, snapshot, record)
        found, verdict = findings.fingerprint, judge(findings, policy)
    record = (record or _record(place, snapshot)) if verdict.problems else None
    return replace(
        sized,
        fingerprint=found,
        problems=verdict.problems,
        partial=verdict.partial,
        _recorded=record.fingerprint if record else None,
        _lock_version=kind_of(place).lock_version_of(place) if found else 0,
        _aliases=tuple(findings.fingerprints()[1:]),
        _sha256=tuple(_sha256(findings.model)) if options.sha256 and findings.model else (),
    )


def _sha256(model: Model) -> Iterator[tuple[str, str]]:
    """Our own digests of files are of no use to other tools."""
    for name in sorted(name for name, file in model.files.items() if file.digest):
        digest = hashlib.sha256()
        for block in model.snapshot.blocks(name):
            digest.update(block)
        yield name, digest.hexdigest()


def _content(place: Place, snapshot: Snapshot, record: Record | None) -> Findings:
    """What the files show by themselves. A record of the same model only adds the parents."""
    try:
        model = read_model(place, snapshot)
        findings = replace(Findings.of(model), fingerprint=model.full_fingerprint())
    except FingerprintMismatchError as error:
        return Findings(problems=error.problems)
    if findings.fingerprint and record and record.fingerprint in findings.fingerprints():
        parents = record.fingerprint.parents
        return replace(findings, fingerprint=replace(findings.fingerprint, parents=parents))
    return findings


def _record(place: Place, snapshot: Snapshot) -> Record | None:
    try:
        record = kind_of(place).read_record(place, snapshot)
    except ProblemError:
        return None
    return record if record and record.fingerprint.id else None


def _sizes_match(record: Record, listing: Listing) -> bool:
    """It costs nothing to see that a record is stale this way, though never that it is right."""
    sizes = {name: entry.size for name, entry in listing.items()}
    return bool(record.files) and all(sizes.get(n) == f.size for n, f in record.files.items())


def _sizes(path: str, place: Place, listing: Listing) -> dict[Hashable, int]:
    lasting = not isinstance(place.tree, ArchiveTree)  # An unpacked file's inode is used again.
    return {
        (lasting and entry.identity) or (path, name): entry.size
        for name, entry in listing.items()
        if entry.kind == "file"
    }
