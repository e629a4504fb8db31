"""Picks the changes in a `Diff` that a run must reach before its pass means anything."""

from tf_fingerprint_ext.comparison.changes import Diff, Role
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme import preset_pin


def may_change_outputs(diff: Diff) -> bool:
    parts = {"program", "weights", "assets"}
    return not diff.equivalent and not parts.isdisjoint(diff.changed)


def has_other_preprocessing(old: Model, new: Model) -> bool:
    """Whether two presets differ in the files of their tokenizers or converters."""
    names = set(preset_pin.covered_configs([*old.pinned, *new.pinned])) - {preset_pin.TASK}
    return old.assets != new.assets or any(old.pinned.get(n) != new.pinned.get(n) for n in names)


def settings_and_weights(diff: Diff) -> list[str]:
    """Describes the values that changed while all around them stayed.

    If ops or layers came or went too, the model may only have been rewritten, and is then right to
    give the very same outputs.
    """
    causes = [change for change in diff.changes if not change.incidental]
    program = [change for change in causes if change.part == "program"]
    if any(change.kind in ("added", "removed", "rewired", "moved") for change in program):
        return []
    if any(change._role is Role.OP for change in program):
        return []
    found = [str(change) for change in program if change._role is Role.SETTING]
    assets = [change for change in causes if change.part == "assets"]
    found += [str(change) for change in assets if change not in diff.pinned]
    moved = {change.where for change in causes if change.kind == "moved"}
    for movement in diff.movements:
        if movement.share and not movement.training_state and movement.where not in moved:
            found.append(f"the weight {movement.where}")
    return found
