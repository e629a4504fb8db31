"""Finds the models under a folder and reads them in parallel."""

import hashlib
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import EllipsisType

from tf_fingerprint_ext.errors import Problem, ProblemError, UsageError
from tf_fingerprint_ext.inventory import opening
from tf_fingerprint_ext.inventory.results import Finding, Skipped
from tf_fingerprint_ext.inventory.results import ScanResult as ScanResult  # Pickles name it here.
from tf_fingerprint_ext.inventory.selection import BY_NAME, Selection
from tf_fingerprint_ext.inventory.walking import ScanTask
from tf_fingerprint_ext.kinds.locating import tree_for
from tf_fingerprint_ext.kinds.reading import take_snapshot
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.effect import denied_kinds
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Record
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing
from tf_fingerprint_ext.support import garbage
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.verification.checking import check_files
from tf_fingerprint_ext.verification.expectations import Approved
from tf_fingerprint_ext.verification.policy import Level, Policy, level_of_a_check
from tf_fingerprint_ext.verification.requirements import parse_wanted


@dataclass(frozen=True)
class Options:
    policy: Policy
    selection: Selection = BY_NAME
    use_records: bool = False
    sha256: bool = False

    @property
    def verify(self) -> bool:
        return self.policy.level is not Level.ON

    @property
    def is_gate(self) -> bool:
        """Whether what may be a model, and was not read, fails the scan."""
        return self.verify or self.policy.needs_content


def parse_options(
    verify: bool,
    allow_unrecorded: bool,
    use_records: bool,
    all_kinds: bool,
    exclude: str | Iterable[str],
    approved: Approved | EllipsisType,
    signers: PathLike | EllipsisType,
    deny: str | Iterable[str] | EllipsisType,
) -> Options:
    """Takes the arguments of `scan`."""
    if allow_unrecorded and not verify:
        raise UsageError("`allow_unrecorded` applies only where records are checked. Add `verify`.")
    level = level_of_a_check(False, allow_unrecorded) if verify else Level.ON
    listed = parse_wanted(..., approved, signers, at_once=True)
    expected = (listed,) if listed else ()
    denied = frozenset() if deny is ... else denied_kinds(deny)
    policy = Policy(level, expected, denied)
    selection = Selection(
        every_file=all_kinds or bool(denied),  # A download can have any name.
        exclude=tuple(one_or_several(exclude)),
        pickles=bool(denied),
    )
    return Options(policy, selection, use_records and not verify and not policy.needs_content)


def scan(
    root: PathLike,
    *,
    verify: bool = False,
    allow_unrecorded: bool = False,
    use_records: bool = False,
    all_kinds: bool = False,
    exclude: str | Iterable[str] = (),
    approved: Approved | EllipsisType = ...,
    signers: PathLike | EllipsisType = ...,
    deny: str | Iterable[str] | EllipsisType = ...,
) -> Iterator[ScanResult]:
    """Finds the models of every kind under a folder, and checks each for damage.

    Args:
        root: A folder, an archive or a URL.
        verify: Checks each model as `tfe.verify` does, so that one without a record fails.
        allow_unrecorded: With `verify`, passes a sound model that has no record.
        use_records: Takes a SavedModel's fingerprint from its record, and does not check it.
        all_kinds: Opens every file, whatever its name.
        exclude: Globs of the paths or names to leave out.
        approved: An approved list, which each model must be on.
        signers: An `allowed_signers` file. Only the entries that it accepts then count.
        deny: The kinds of effect that no model may have, or "all". It opens every file.

    Yields:
        A result for each model, in order of path, as it becomes ready. A bad model is a result with
        problems, and the scan goes on. With `verify`, `approved` or `deny`, so is a file that may
        be a model and was not read.

    Raises:
        FingerprintError: `root` is no folder, archive or model, or the list cannot be used.
    """
    options = parse_options(
        verify, allow_unrecorded, use_records, all_kinds, exclude, approved, signers, deny
    )
    return results_among(survey(root, options), options)


def survey(root: PathLike, options: Options) -> Iterator[Finding]:
    """As `scan`, with what was skipped and the notes among the results."""
    tasks = opening.tasks_from(tree_for(root), options.selection)
    return opening.run_all(tasks, partial(read_task, options))


def results_among(findings: Iterable[Finding], options: Options) -> Iterator[ScanResult]:
    for finding in findings:
        if isinstance(finding, ScanResult):
            yield finding
        elif isinstance(finding, Skipped) and finding.may_be_model and options.is_gate:
            cause = f"was not read. It is {finding.reason}"
            problem = Problem(".", "unreadable", cause, "Remove it, or give it to `exclude`.")
            yield ScanResult(finding.path, problems=(problem,))


def read_task(options: Options, task: ScanTask, place: Place) -> ScanResult:
    snapshot = take_snapshot(place) if task.listed is None else Snapshot(place.tree, task.listed)
    result = _read(options, task.path, place, snapshot)
    if result.ok or result.storage_failed or not (task.listed or task.candidates):
        return result
    place = replace(place, candidates=None)
    fresh = take_snapshot(place)  # What the task lists is as old as the scan.
    return result if fresh.listing == snapshot.listing else _read(options, task.path, place, fresh)


@garbage.gc_disabled()
def _read(options: Options, path: str, place: Place, snapshot: Snapshot) -> ScanResult:
    files = _sizes(path, place, snapshot.listing)
    sized = ScanResult(path, size=sum(files.values()), _files=files)
    record = _record(place, snapshot) if options.use_records else None
    if record and _sizes_match(record, snapshot.listing):
        return replace(sized, fingerprint=record.fingerprint, source="record")
    # Only `verify` minds a change to a file that no loader reads, such as a README.
    checked = check_files(place, options.policy, snapshot, for_load=not options.verify)
    findings, verdict = checked.findings, checked.verdict
    record = _record(place, snapshot) if verdict.problems else None
    return replace(
        sized,
        fingerprint=verdict.fingerprint,
        problems=verdict.problems,
        partial=options.verify and verdict.partial,
        _recorded=record.fingerprint if record else None,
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
