"""`diff`: reads both sides, takes the verdict from their digests, and gathers the causes."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from tf_fingerprint_ext.comparison import findings, objects, signatures, stored
from tf_fingerprint_ext.comparison.changes import Change, Diff
from tf_fingerprint_ext.comparison.program import ProgramDiff
from tf_fingerprint_ext.errors import FingerprintMismatchError
from tf_fingerprint_ext.fingerprint import PARTS, Fingerprint
from tf_fingerprint_ext.formats import layout, saved_model
from tf_fingerprint_ext.models.locating import locate
from tf_fingerprint_ext.models.reading import read_model
from tf_fingerprint_ext.models.saved_model import SavedModel
from tf_fingerprint_ext.scheme import identity, weights
from tf_fingerprint_ext.scheme.digests import FileDigest, TensorDigest
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.verification import stated as recorded

_UNEXPLAINED = "differs in a detail that has no name here, such as an order or an unknown field"


@dataclass(frozen=True)
class _Side:
    fingerprint: Fingerprint
    tensors: dict[bytes, TensorDigest]
    assets: dict[str, FileDigest]
    forms: list[CanonicalForm]  # Empty for a lone record.

    def variable_names(self) -> dict[bytes, bytes]:
        return {
            attribute.checkpoint_key: obj.proto.variable.name
            for form in self.forms
            for obj, binding in form.checkpoint.bindings.items()
            for attribute in binding.attributes
        }


def _read_side(path: PathLike) -> _Side:
    lone = recorded.record_file(path)
    if lone is None:
        place = locate(path)
        folder = place.tree
        if [name for name in folder.children("") if not layout.is_clutter(name)] != [layout.RECORD]:
            model = read_model(place)
            tensors = weights.weights(model.tensors)
            forms = model.forms if isinstance(model, SavedModel) else []
            return _Side(model.full_fingerprint(), tensors, dict(model.assets), forms)
        lone = folder, layout.RECORD
    record = recorded.require_record(*lone)
    if record.fingerprint.id is None:
        problem = dataclasses.replace(recorded.ONLY_NATIVE, file=lone[1])
        raise FingerprintMismatchError(lone[0].path, [problem])
    return _Side(
        record.fingerprint, weights.weights(record.tensors), identity.assets(record.files), []
    )


@collector.paused()
def diff(old: PathLike, new: PathLike) -> Diff:
    """Says which parts differ between two models, and why.

    A folder is read from its content. Either side may be a lone `fingerprint.pb` instead, which
    can name changed tensors and assets but not changes to the graph.

    Raises:
        FingerprintMismatchError: a side is incomplete or corrupt.
        FingerprintError: a side is neither a SavedModel nor a record.
    """
    a, b = _read_side(old), _read_side(new)
    changed = tuple(p for p in PARTS if getattr(a.fingerprint, p) != getattr(b.fingerprint, p))
    changes: list[Change] = []
    summaries = {}
    for part in changed:
        if part == "weights":
            names = a.variable_names(), b.variable_names()
            found, summaries[part] = stored.weight_changes(a.tensors, b.tensors, *names)
        elif part == "assets":
            found = list(stored.asset_changes(a.assets, b.assets))
        elif a.forms and b.forms:
            found = list(graph_changes(part, a.forms, b.forms))
        else:
            summaries[part] = "a lone fingerprint.pb cannot say how"
            continue
        if all(change.incidental for change in found):
            found = [dataclasses.replace(change, incidental=False) for change in found]
        if part == "signatures" and found:
            verdict = "would break" if any(c.breaking for c in found) else "keep working"
            summaries[part] = f"existing callers {verdict}"
        changes += found or [Change(part, "changed", "model", _UNEXPLAINED)]
    return Diff(a.fingerprint, b.fingerprint, changed, tuple(changes), summaries)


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
            for form in forms:
                breaking = part == "signatures" and kind == "removed"
                yield Change(
                    part,
                    kind,
                    f"[{signatures.tags_text(form.meta)}]",
                    f"{kind} MetaGraph",
                    breaking,
                )
    for a, b in pairs.items():
        if getattr(a, part) == getattr(b, part):
            continue
        prefix = f"[{signatures.tags_text(b.meta)}] " if len(olds) + len(news) > 2 else ""
        if part == "program":
            yield from findings.to_changes(ProgramDiff(a.code, b.code).findings, prefix)
        elif part == "signatures":
            yield from signatures.signature_changes(a.meta, b.meta, prefix)
        else:
            yield from objects.object_changes(a, b, prefix)
