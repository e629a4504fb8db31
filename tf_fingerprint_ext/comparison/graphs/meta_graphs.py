"""Explains the three parts that the graphs of two SavedModels decide."""

import dataclasses
from collections.abc import Iterator

from tf_fingerprint_ext.comparison.changes import Change
from tf_fingerprint_ext.comparison.graphs import findings, objects, signatures
from tf_fingerprint_ext.comparison.graphs.program import program_findings
from tf_fingerprint_ext.comparison.weights import archive_order
from tf_fingerprint_ext.formats import saved_model
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm


def graph_changes(
    part: str, olds: list[CanonicalForm], news: list[CanonicalForm]
) -> Iterator[Change]:
    by_tags = {saved_model.tags(form.meta): form for form in reversed(news)}
    pairs = {a: by_tags.pop(tags) for a in olds if (tags := saved_model.tags(a.meta)) in by_tags}
    gone = [form for form in olds if form not in pairs]
    fresh = [form for form in news if form not in pairs.values()]
    if len(gone) == len(fresh):  # Tags were renamed.
        pairs.update(zip(gone, fresh, strict=True))
    else:
        for kind, forms in (("removed", gone), ("added", fresh)):
            # `tf.saved_model.load` needs no tags only while there is one MetaGraph.
            breaking = part == "signatures" and (kind == "removed" or len(olds) == 1)
            for form in forms:
                where = f"[{signatures.tags_text(form.meta)}]"
                yield Change(part, kind, where, f"{kind} MetaGraph", breaking)
    for a, b in pairs.items():
        if getattr(a, part) == getattr(b, part):
            continue
        prefix = f"[{signatures.tags_text(b.meta)}] " if len(olds) + len(news) > 2 else ""
        if part == "program":
            yield from _program_changes(a, b, prefix)
        elif part == "signatures":
            yield from signatures.signature_changes(a.meta, b.meta, prefix)
        else:
            changes = objects.object_changes(a, b, prefix)
            yield from archive_order.without_members(changes, a, b, prefix)


def _program_changes(old: CanonicalForm, new: CanonicalForm, prefix: str) -> list[Change]:
    found = program_findings(old.code, new.code)
    changes = findings.to_changes(found, prefix)
    only_plumbing = all(finding.rank == findings.PLUMBING for finding in found)
    if not (only_plumbing and archive_order.is_reordered(old, new)):
        return changes
    cause = Change("program", "moved", prefix + "restore op", "follows the order of _all_variables")
    return [cause, *(dataclasses.replace(change, incidental=True) for change in changes)]
