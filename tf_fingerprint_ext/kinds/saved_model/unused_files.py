"""Files that lie in a SavedModel's folder and that no loader reads, such as a README or a log.

The record covers them, so `verify` notices a change. They never stop a load or a `write`.
"""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace

from tf_fingerprint_ext.errors import Problem, ProblemError
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.saved_model.contents import Contents
from tf_fingerprint_ext.kinds.saved_model.saved_folder import is_unused_file
from tf_fingerprint_ext.scheme import hashing
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.hashing import Span
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import changed_meanwhile, stays_inside
from tf_fingerprint_ext.text import printable, some

_REMEDY = (
    "No loader reads this file, so the model itself is unharmed. Restore it, or keep such files "
    "out of the model's folder and run `tf-fingerprint write --force`."
)


def _recorded(covered: Mapping[str, FileDigest], contents: Contents) -> dict[str, FileDigest]:
    return {n: f for n, f in covered.items() if is_unused_file(n, f.size, contents.graph_name)}


def _digest(files: Snapshot, name: str) -> FileDigest | None:
    """None if the file is being written."""
    entry = files.listing[name]
    with contextlib.suppress(ProblemError):
        digest = hashing.digest_spans(files, [Span(name, 0, entry.size)])[0]
        if entry.is_same_version(files.tree.entry(name)):
            return FileDigest(entry.size, digest)
    return None


def mismatches(covered: Mapping[str, FileDigest], contents: Contents) -> Iterator[Problem]:
    files = contents.snapshot
    for name, recorded in _recorded(covered, contents).items():
        try:
            problem = damage.unusable(files, name)
            if name not in files.listing:
                problem = Problem(name, "missing", "is missing")
            elif problem is None and _digest(files, name) != recorded:
                problem = damage.changed(files, name, recorded)
        except ProblemError:
            problem = changed_meanwhile(name)
        if problem:
            has_own_remedy = problem.kind in ("lfs-pointer", "line-ends")
            yield problem if has_own_remedy else replace(problem, remedy=_REMEDY)


def resized(covered: Mapping[str, FileDigest], contents: Contents) -> Iterator[str]:
    """A note on those that the listing alone shows to have changed."""
    listing = contents.snapshot.listing
    recorded = _recorded(covered, contents).items()
    if names := [n for n, file in recorded if n not in listing or listing[n].size != file.size]:
        yield f"Changed since the record, but read by no loader: {printable(some(names, 20))}."


def to_record(contents: Contents) -> tuple[dict[str, FileDigest], list[str]]:
    """Their digests, and notes that name them."""
    files, digests, left_out = contents.snapshot, {}, []
    for name, entry in files.listing.items():
        is_companion = entry.kind == "file" and layout.is_companion(name)
        if is_companion and is_unused_file(name, entry.size, contents.graph_name):
            # A name such as `C:\logs\run.txt` would lead out of the folder on Windows.
            digest = _digest(files, name) if stays_inside(name) else None
            if digest:
                digests[name] = digest
            else:
                left_out.append(name)
    notes = []
    if named := [
        name for name, file in digests.items() if not layout.is_placeholder(name, file.size)
    ]:
        notes.append(
            f"The record also covers {printable(some(named, 20))}, which no loader reads. A change "
            "there fails `verify`, but never a load."
        )
    if left_out:
        notes.append(
            f"The record leaves out {printable(some(left_out, 20))}, which no loader reads and "
            "which is being written or has a name that other systems cannot hold."
        )
    return digests, notes
