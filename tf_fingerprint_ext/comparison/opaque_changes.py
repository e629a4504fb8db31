"""`diff` for a model that is known only by its bytes: it can say which files differ."""

from tf_fingerprint_ext.comparison.changes import Change, Diff
from tf_fingerprint_ext.comparison.model_or_record import Side
from tf_fingerprint_ext.comparison.weights.weight_changes import file_changes
from tf_fingerprint_ext.fingerprint import PARTS
from tf_fingerprint_ext.kinds.opaque.opaque_model import OpaqueModel
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.opaque_id import MAIN_FILE


def opaque_diff(old: Side, new: Side) -> Diff:
    """At least one side is opaque. Any part may differ if a byte does, so all count as changed."""
    a, b = old.full_fingerprint(), new.full_fingerprint()
    if a == b:
        return Diff(a, b, (), (), {})
    changes: tuple[Change, ...] = ()
    summaries = dict.fromkeys(PARTS, "not compared")
    if isinstance(old.model, OpaqueModel) and isinstance(new.model, OpaqueModel):
        changes = tuple(file_changes("program", _files(old.model), _files(new.model)))
        summaries["program"] = "the bytes differ"
        note = "Only the bytes of these models are compared, so a change may lie in any part."
    else:
        note = f"The models are of two kinds, {a.kind} and {b.kind}, and nothing was compared."
    new_effects = []
    if old.model and new.model:
        known = {effect.kind for effect in old.model.effects()}.union(old.model.unseen_effects())
        new_effects = [effect for effect in new.model.effects() if effect.kind not in known]
    return Diff(a, b, PARTS, changes, summaries, new_effects=tuple(new_effects), notes=(note,))


def _files(model: OpaqueModel) -> dict[str, FileDigest]:
    return {
        "(the main file)" if role == MAIN_FILE else role: file
        for role, file in model.by_role.items()
    }
