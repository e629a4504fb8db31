"""Explains a change of weights or files from their digests. A record alone can tell all of this."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tf_fingerprint_ext.comparison.changes import Change, Role, Topic, renames
from tf_fingerprint_ext.comparison.values import typed_shape
from tf_fingerprint_ext.comparison.weights.weight_pairs import Weight, Weights
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.text import count, printable

# All that is left when the `weights` part differs, but no weight does.
ONLY_ORDER = Change("weights", "moved", "_all_variables", "the same values under other keys")


class WeightChange(NamedTuple):
    """`old` is what `new` is to be measured against. Either is None if there is no such weight."""

    change: Change
    old: Weight | None
    new: Weight | None


def weight_changes(old: Weights, new: Weights) -> tuple[list[WeightChange], str]:
    """The changes and their tally."""
    same = {slot for slot, w in old.items() if slot in new and new[slot].tensor == w.tensor}
    gone = {slot: weight for slot, weight in old.items() if slot not in same}
    fresh = {slot: weight for slot, weight in new.items() if slot not in same}
    # The sides are tagged so that a slot whose value left can also receive another.
    moves = renames(
        {("old", slot): w.tensor for slot, w in gone.items() if w.tensor.digest},
        {("new", slot): w.tensor for slot, w in fresh.items() if w.tensor.digest},
        lambda tensor: tensor,
    )
    sources = {target: source for (_, source), (_, target) in moves.items()}
    moved_away = set(sources.values())
    found = []
    for slot, weight in fresh.items():
        before, topic = old.get(slot), Topic.OTHER
        if slot in sources:
            source = old[sources[slot]]
            # Two places in a file can have one name, as after a layer was put in front.
            is_renamed = source.source != weight.source
            kind = "moved"
            what = (
                f"moved from {source.source}"
                if is_renamed
                else "the same values, at another place in the file"
            )
            before = before or source
        elif before is None or slot in moved_away:
            kind, what = "added", f"added, {spec(weight)}"
        elif spec(before) != spec(weight):
            kind, what = "changed", f"{spec(before)} -> {spec(weight)}"
        else:
            kind, what, topic = "changed", _value_change(before, weight), Topic.VALUES
        change = Change("weights", kind, weight.where, what, _topic=topic, _role=_role(weight))
        found.append(WeightChange(change, before, weight))
    for slot, weight in gone.items():
        if slot not in moved_away and (slot not in new or slot in sources):
            change = Change(
                "weights", "removed", weight.where, f"removed, {spec(weight)}", _role=_role(weight)
            )
            # If its slot received another value, it has been paired with that one above.
            found.append(WeightChange(change, None if slot in new else weight, None))
    kinds = [entry.change.kind for entry in found]
    tally = [f"{kinds.count('changed'):,} of {count(len(old), 'tensor')} changed"]
    tally += [f"{kinds.count(k):,} {k}" for k in ("added", "removed", "moved") if k in kinds]
    return found, ", ".join(tally)


def _role(weight: Weight) -> Role:
    return Role.TRAINING if weight.is_training_state else Role.UNKNOWN


def content_changes(old: Weights, new: Weights) -> tuple[list[WeightChange], str]:
    """For two kinds of model, whose keys have nothing in common. Training state is left out."""
    olds = {("old", key): weight for key, weight in old.items() if weight.counts}
    news = {("new", key): weight for key, weight in new.items() if weight.counts}
    twins = renames(olds, news, lambda weight: weight.tensor[:3])
    matched = {*twins, *twins.values()}
    found = []
    for slot, weight in {**news, **olds}.items():
        if slot not in matched:
            kind, pair = ("added", (None, weight)) if slot in news else ("removed", (weight, None))
            what = f"only in the {slot[0]} model, {spec(weight)}"
            found.append(WeightChange(Change("weights", kind, weight.where, what), *pair))
    tally = f"{len(twins):,} of {count(len(olds), 'tensor')} found in the new model by content"
    others = len(news) - len(twins)
    return found, tally + (f", which has {others:,} more" if others else "")


def unmoved_layers(new: Weights, found: list[WeightChange]) -> tuple[str, ...]:
    """The layers of the new model in which no weight changed, came or went."""
    if not found:
        return ()
    moved = {weight.layer for entry in found if (weight := entry.new or entry.old)}
    weights = (w for w in new.values() if w.counts)
    return tuple(dict.fromkeys(layer for w in weights if (layer := w.layer) not in moved))


def spec(weight: Weight) -> str:
    text, found = typed_shape(weight.tensor.dtype, weight.tensor.shape), weight.quantization
    if found is None:
        return text
    return f"{text} with {count(len(found.scales), 'scale') if found.scales else 'other scaling'}"


def _value_change(old: Weight, new: Weight) -> str:
    what = "values" if old.quantization == new.quantization else "values and quantization"
    return f"{what} changed, {spec(new)}"


def file_changes(
    part: str, old: Mapping[str, FileDigest], new: Mapping[str, FileDigest]
) -> Iterator[Change]:
    renamed = renames(old, new, lambda file: file)
    for name in sorted((old.keys() | new.keys()) - set(renamed.values())):
        where = printable(name)
        if name in renamed:
            yield Change(part, "renamed", where, f"renamed to {printable(renamed[name])}")
        elif name not in new:
            yield Change(part, "removed", where, "removed")
        elif name not in old:
            yield Change(part, "added", where, f"added, {count(new[name].size, 'byte')}")
        elif old[name] != new[name]:
            what = f"content changed, {old[name].size:,} -> {count(new[name].size, 'byte')}"
            yield Change(part, "changed", where, what)
