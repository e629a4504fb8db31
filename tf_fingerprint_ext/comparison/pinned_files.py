"""Files each change that the ID leaves out, and the fingerprint covers, under its part."""

from dataclasses import replace

from tf_fingerprint_ext.comparison.changes import OPTIMIZER, Change
from tf_fingerprint_ext.comparison.model_or_record import Side
from tf_fingerprint_ext.comparison.weights.weight_changes import file_changes
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.scheme import preset_pin
from tf_fingerprint_ext.scheme.other_ids import LAYER_NAMES, VARIABLE_NAMES

_SERVING_CONFIG = f"{layout.EXTRA_ASSETS}saved_model_config.pb"  # It can rewrite the graph.
_OTHER_NAMES = (
    "changed, and the fingerprint covers them, since loading by name uses them. Keras numbers "
    "unnamed layers, so name them, or add `--allow pin`"
)


def pinned_changes(old: Side, new: Side) -> tuple[Change, ...]:
    olds, news = dict(old.pinned), dict(new.pinned)
    for graph in set(layout.GRAPHS) & (olds.keys() ^ news.keys()):
        # The file is there on both sides. A record may be too old to say that the pin covers it.
        for side, pinned in ((old, olds), (new, news)):
            if graph in side.files:
                pinned[graph] = side.files[graph]
    changes: list[Change] = []
    for part in ("program", "objects", "weights", "assets"):
        before = {name: file for name, file in olds.items() if _part_of(name) == part}
        after = {name: file for name, file in news.items() if _part_of(name) == part}
        changes += file_changes(part, before, after)
    return tuple(_with_optimizer_apart(_explained(change), old, new) for change in changes)


def _explained(change: Change) -> Change:
    if change.where in (LAYER_NAMES, VARIABLE_NAMES) and change.kind == "changed":
        return replace(change, what=_OTHER_NAMES)
    return change


def _part_of(name: str) -> str:
    """What we cannot classify counts as the program, which is the hardest to allow."""
    if name.startswith(layout.VARIABLES) or preset_pin.spelled([name], preset_pin.TASK_WEIGHTS):
        return "weights"
    if name in (LAYER_NAMES, VARIABLE_NAMES):
        return "objects"
    if name.startswith(layout.EXTRA_ASSETS) and name != _SERVING_CONFIG:
        return "assets"
    return "program"


def _with_optimizer_apart(change: Change, old: Side, new: Side) -> Change:
    is_metadata = change.where == layout.KERAS_METADATA and change.kind == "changed"
    if not is_metadata or old.model is None or new.model is None:
        return change
    from tf_fingerprint_ext.effects.keras_metadata import without_optimizer

    before, after = (without_optimizer(m.snapshot, m.files) for m in (old.model, new.model))
    if before is None or before != after:
        return change
    return replace(change, part=OPTIMIZER, what="the optimizer's settings changed")
