"""`diff`: reads both sides, takes the verdict from their digests, and gathers the causes."""

import dataclasses
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial

from tf_fingerprint_ext.comparison import gates
from tf_fingerprint_ext.comparison.changes import (
    OPTIMIZER,
    RETRAIN,
    UNEXPLAINED,
    Change,
    Diff,
    Topic,
)
from tf_fingerprint_ext.comparison.equivalence import Equivalence, prove
from tf_fingerprint_ext.comparison.measures import LineChanges, Movement
from tf_fingerprint_ext.comparison.model_or_record import Side, asset_blocks, read_side, side_of
from tf_fingerprint_ext.comparison.structure import pinned_changes, structure_changes
from tf_fingerprint_ext.comparison.weights import weight_changes
from tf_fingerprint_ext.comparison.weights.weight_changes import WeightChange
from tf_fingerprint_ext.comparison.weights.weight_pairs import (
    Weight,
    distinct_weights,
    pair_weights,
)
from tf_fingerprint_ext.fingerprint import OPAQUE, PARTS, TFLITE, Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.graph import ops, walks
from tf_fingerprint_ext.graph.ops import EFFECT_KINDS, FILE_READ
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.object_tree import concrete_functions
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.support import garbage
from tf_fingerprint_ext.text import count, printable, some

_ONLY_THE_ORDER = {
    "program": Change("program", "moved", "ops", "only the order of independent ops differs"),
    "weights": Change("weights", "moved", "tensors", "the same values, in the order of the ops"),
}
# Freezing a graph or saving it again may replace these ops with others.
_REPLACEABLE = re.compile(rb"Const|Placeholder|Var|Gather|Table|If$|Case$|While$")


@garbage.gc_disabled()
def diff(
    old: PathLike,
    new: PathLike,
    *,
    fail_on: str | Iterable[str] = (),
    max_change: float | None = None,
    allow: str | Iterable[str] = (),
) -> Diff:
    """Says which parts differ between two models, why, and how far the weights moved.

    A model is read from its content. Either side may be a lone `fingerprint.pb` instead, which
    can name changed tensors and assets, but cannot measure them or explain the graph.

    The gates "nonfinite", "breaking" and "effects" are always run. A gate does not raise: read
    `passed` on the result.

    Args:
        old: A model of any kind, or a `fingerprint.pb`.
        new: The same.
        fail_on: The gates that must not even be undecided. It also takes the gate "pin".
        max_change: The largest change of a weight to accept, relative to its norm.
        allow: The parts that may change, and the gates that are not to be run.

    Returns:
        The differences. The result is true if there are any.

    Raises:
        FingerprintMismatchError: a side is incomplete or corrupt.
        FingerprintError: a side is neither a model nor a record, or an argument means nothing.
    """
    rules = gates.parse_rules(fail_on, max_change, allow)
    return compare(read_side(old), read_side(new), rules)


def compare(old: Side, new: Side, rules: gates.Rules) -> Diff:
    weights: list[WeightChange] = []
    if OPAQUE in (old.fingerprint.kind, new.fingerprint.kind):
        from tf_fingerprint_ext.comparison.opaque_changes import opaque_diff

        found = opaque_diff(old, new)
    elif old.fingerprint.kind == new.fingerprint.kind:
        found, weights = _one_kind(old, new)
    else:
        found, weights = _two_kinds(old, new)
    evidence = gates.Evidence(old, new, found, weights)
    judged = dataclasses.replace(found, gates=gates.decide(evidence, rules))
    if not rules.names_parts:
        return judged
    allowances = _Allowances(old, new, found)
    refused = allowances.refused(rules.allow)
    would_allow = allowances.narrowest(rules.allow) if refused else ""
    return dataclasses.replace(judged, refused=refused, would_allow=would_allow)


class _Allowances:
    """What each value of `--allow` accepts of one change."""

    def __init__(self, old: Side, new: Side, found: Diff) -> None:
        self._old, self._new, self._found = old, new, found
        self._of_the_id = changed_parts(found.old, found.new)
        self._is_comparable = found.old.kind == found.new.kind and not found.new_effects

    @cached_property
    def _adapted_parts(self) -> set[str]:
        from tf_fingerprint_ext.comparison import retraining

        old, new = self._old.model, self._new.model
        if not self._is_comparable or old is None or new is None:
            return set()
        return retraining.adapted_parts(old, new, self._found)

    def _has_settings_among_weights(self) -> bool:
        from tf_fingerprint_ext.comparison import retraining

        old, new = self._old.model, self._new.model
        return old is not None and new is not None and retraining.has_other_scalars(old, new)

    def refused(self, allow: Collection[str]) -> tuple[str, ...]:
        found, allowed = self._found, set(allow)
        if RETRAIN in allow:
            allowed.add(OPTIMIZER)
            if not self._has_settings_among_weights():
                allowed.add("weights")
        if OPTIMIZER in allowed and self._is_comparable:
            of_the_optimizer = set(_of_the_optimizer(self._old, self._new, self._of_the_id))
            allowed.update(of_the_optimizer - {change.part for change in found.pinned})
        if "objects" in allow:  # That is where a Keras file has its optimizer.
            allowed.add(OPTIMIZER)
        if "pin" in allow:
            allowed.update(part for part in found.changed if part not in self._of_the_id)
        if RETRAIN in allow and not allowed.issuperset(found.changed):
            allowed.update(self._adapted_parts)
        return tuple(part for part in found.changed if part not in allowed)

    def narrowest(self, allow: frozenset[str]) -> str:
        """`allow`, with as little added as will accept the change."""
        widenings = (
            allow | {OPTIMIZER},
            allow | {"weights"},
            allow | {"weights", OPTIMIZER},
            (allow - {"weights", OPTIMIZER}) | {RETRAIN},
            allow.union(self.refused(allow)),
        )
        names = next(names for names in widenings if not self.refused(names))
        return ",".join(name for name in gates.ALLOWABLE if name in names)


def changed_parts(old: Fingerprint, new: Fingerprint) -> tuple[str, ...]:
    """Another kind of model counts as another program, even where neither has one."""
    changed = {part for part in PARTS if getattr(old, part) != getattr(new, part)}
    if old.kind != new.kind:
        changed.add("program")
    return tuple(part for part in PARTS if part in changed)


def _one_kind(old: Side, new: Side) -> tuple[Diff, list[WeightChange]]:
    a, b = old.full_fingerprint(), new.full_fingerprint()
    changed = changed_parts(a, b)
    changes: list[Change] = []
    summaries: dict[str, str] = {}
    weights: list[WeightChange] = []
    unmoved: tuple[str, ...] = ()
    writers = _writers(old, new) if changed else ()
    is_reordered = "program" in changed and _has_the_same_ops(old, new)
    for part in changed:
        if is_reordered and part in _ONLY_THE_ORDER:
            found = [_ONLY_THE_ORDER[part]]
        elif part == "weights":
            olds, news = pair_weights(old, new)
            weights, summaries[part] = weight_changes.weight_changes(olds, news)
            unmoved = weight_changes.unmoved_layers(news, weights)
            found = [entry.change for entry in weights] or [weight_changes.ONLY_ORDER]
        elif part == "assets":
            found = list(weight_changes.file_changes(part, old.assets, new.assets))
        elif old.model and new.model:
            found = structure_changes(part, old.model, new.model)
        else:
            summaries[part] = "a lone fingerprint.pb cannot say how"
            continue
        if all(change.incidental for change in found):
            found = [dataclasses.replace(change, incidental=False) for change in found]
        unset = [change for change in found if change._topic is Topic.UNSET]
        if writers and unset:  # A new version writes its new settings into every layer.
            found = [_incidental_if_unset(change) for change in found]
            settings = count(len(unset), "unused setting")
            summaries[part] = f"leaving out {settings} that only one version writes"
        if part == "signatures" and found:
            verdict = "would break" if any(c.breaking for c in found) else "keep working"
            summaries[part] = f"existing callers {verdict}"
        if not found:
            found = [Change(part, "changed", "model", UNEXPLAINED, _topic=Topic.UNEXPLAINED)]
        changes += found
    proof = _proof(old, new, changed, changes, weights)
    pinned = pinned_changes(old, new)
    head_weights = _head_changes(old, new)
    weights += head_weights
    # A graph or its metadata is bound to differ once the program does.
    follows = (*layout.GRAPHS, layout.KERAS_METADATA) if "program" in changed else ()
    for change in pinned:
        is_incidental = change.kind == "changed" and change.where in follows
        changes.append(dataclasses.replace(change, incidental=is_incidental))
    changes += [entry.change for entry in head_weights]
    changed = _with_pinned_parts(changed, pinned, a != b)
    if changed and not changes and not summaries:
        summaries["program"] = "the fingerprints differ in something that has no name here"
    caveats = {signature.caveat for signature in proof.signatures} - {""} if proof else set()
    new_effects = tuple(_new_effects(old, new)) if changed else ()
    result = Diff(
        a,
        b,
        changed,
        tuple(changes),
        summaries,
        movements=_movements(old, new, weights),
        unmoved=unmoved,
        lines=tuple(_line_changes(old, new)),
        pinned=pinned,
        new_effects=new_effects,
        equivalent=bool(proof),
        writers=writers,
        notes=(*(f"But {caveat}." for caveat in sorted(caveats)), *_outside_notes(new)),
    )
    return result, weights


def _incidental_if_unset(change: Change) -> Change:
    return dataclasses.replace(change, incidental=True) if change._topic is Topic.UNSET else change


def _has_the_same_ops(old: Side, new: Side) -> bool:
    """The converter orders independent ops by chance, and a TFLite file's ID covers their order."""
    if old.fingerprint.kind != TFLITE:
        return False
    from tf_fingerprint_ext.kinds.tflite.tflite_model import TfliteModel

    assert isinstance(old.model, TfliteModel) and isinstance(new.model, TfliteModel)
    if old.model.around.all_bytes or new.model.around.all_bytes:
        return False
    return old.model.has_the_same_ops_as(new.model)


def _of_the_optimizer(old: Side, new: Side, changed: tuple[str, ...]) -> Iterator[str]:
    def learned(side: Side) -> dict[bytes, object]:
        every = (Weight(side, *item) for item in side.tensors.items())
        return {weight.key: weight.tensor for weight in every if not weight.is_training_state}

    if old.model is None or new.model is None or new.fingerprint.kind == OPAQUE:
        return
    if old.model.objects_less_optimizer() == new.model.objects_less_optimizer():
        yield "objects"
    if "weights" in changed and learned(old) == learned(new):
        yield "weights"


def _two_kinds(old: Side, new: Side) -> tuple[Diff, list[WeightChange]]:
    a, b = old.full_fingerprint(), new.full_fingerprint()
    weights, tally = weight_changes.content_changes(distinct_weights(old), distinct_weights(new))
    note = (
        f"The models are of two kinds, {a.kind} and {b.kind}. "
        "Their weights were compared by content, and nothing else was compared."
    )
    changes = tuple(entry.change for entry in weights)
    moved = _movements(old, new, weights)
    # Places cannot be compared between kinds, but a kind of effect that is new stands out.
    known = {effect.kind for effect in old.model.effects()} if old.model else set(EFFECT_KINDS)
    effects = new.model.effects() if new.model else []
    found = Diff(
        a,
        b,
        changed_parts(a, b),
        changes,
        {"weights": tally},
        moved,
        new_effects=tuple(effect for effect in effects if effect.kind not in known),
        notes=(note,),
    )
    return found, weights


def _writers(old: Side, new: Side) -> tuple[str, ...]:
    summaries = (side.model.summary() for side in (old, new) if side.model)
    writers = tuple(s.writer for s in summaries if s.library and s.version)
    return writers if len(set(writers)) == 2 else ()


def _outside_notes(new: Side) -> tuple[str, ...]:
    """Equal paths can lead to other files, above all if they are relative."""
    effects = new.model.effects() if new.model else ()
    readers = [f"{e.op} in {e.where}" for e in effects if e.kind == FILE_READ]
    note = f"The model reads files outside itself, which were not compared: {some(readers, 3)}."
    return (printable(note),) if readers else ()


def _movements(old: Side, new: Side, weights: list[WeightChange]) -> tuple[Movement, ...]:
    if not (weights and old.model and new.model):
        return ()
    from tf_fingerprint_ext.comparison.weights import distance  # Late, as it imports numpy.

    return distance.measure(weights)


def _line_changes(old: Side, new: Side) -> Iterator[LineChanges]:
    if old.model is None or new.model is None:
        return
    for name in sorted(old.assets.keys() & new.assets.keys()):
        if old.assets[name] != new.assets[name]:
            from tf_fingerprint_ext.comparison import lines  # Late, as it imports numpy.

            readers = (partial(asset_blocks, m, name) for m in (old.model, new.model))
            if found := lines.line_changes(name, *readers):
                yield found


def _head_changes(old: Side, new: Side) -> list[WeightChange]:
    """A preset keeps the weights of its task in a file of their own."""
    if old.model is None or new.model is None or not new.model.parts:
        return []
    head = side_of(new.model.parts[0])
    if not old.model.parts:
        return weight_changes.weight_changes({}, pair_weights(head, head)[1])[0]
    return weight_changes.weight_changes(*pair_weights(side_of(old.model.parts[0]), head))[0]


def _with_pinned_parts(
    of_the_id: tuple[str, ...], pinned: tuple[Change, ...], differs: bool
) -> tuple[str, ...]:
    parts = {*of_the_id, *(change.part for change in pinned)}
    if differs and not parts:  # Two fingerprints that differ are never the same model.
        parts.add("program")
    return tuple(part for part in (*PARTS, OPTIMIZER) if part in parts)


def _new_effects(old: Side, new: Side) -> Iterator[Effect]:
    """An effect is the same if only the counters in the names of its place differ."""
    effects = new.model.effects() if new.model else []
    if old.model is None or not effects:
        return
    before = set(old.model.effects())
    gone = Counter(effect.without_counters() for effect in before.difference(effects))
    for effect in effects:
        if effect in before:
            continue
        if gone[effect.without_counters()]:
            gone[effect.without_counters()] -= 1
        else:
            yield effect


def _proof(
    old: Side,
    new: Side,
    changed: tuple[str, ...],
    changes: list[Change],
    weights: list[WeightChange],
) -> Equivalence | None:
    """None if the IDs are equal, or if a proof is bound to fail: it costs as much as the rest."""
    if not (changed and old.model and new.model and old.forms and old.model.states_outputs):
        return None
    if any(change.breaking for change in changes):
        return None
    if "program" in changed:
        olds, news = _working_ops(old), _working_ops(new)
        is_hopeless = bool(olds - news and news - olds)
    else:
        retrained = {weight.key for c, weight, _ in weights if weight and c.kind == "changed"}
        is_hopeless = not retrained.isdisjoint(_served_keys(old))
    return None if is_hopeless else prove(old.model, new.model)


def _working_ops(side: Side) -> set[bytes]:
    return {op for form in side.forms for op in reached_ops(form) if not _REPLACEABLE.search(op)}


def _served_keys(side: Side) -> Collection[bytes]:
    """The keys of the tensors that the signatures read."""
    tree, bindings = side.forms[0].code.tree, side.forms[0].checkpoint.bindings
    signatures = tree.order[0].children.get(b"signatures") if tree.order else None
    if signatures is None:
        return side.computes_with
    functions = [name for obj in signatures.children.values() for name in concrete_functions(obj)]
    captured = [obj for name in functions for obj in tree.captures(name) if obj in bindings]
    return [attribute.checkpoint_key for obj in captured for attribute in bindings[obj].attributes]


def reached_ops(form: CanonicalForm) -> set[bytes]:
    """The ops that the signatures would run if every call were inlined."""
    library = form.code.library

    def called(node: Node) -> Iterator[Node]:
        named = (library.labeller.functions(a.raw) for a in node.label.attributes.values())
        for name in library.described.keys() & {node.op}.union(*named) - entered:
            entered.add(name)
            yield from library.described[name].nodes

    entered: set[bytes] = set()
    reached = {node.op for node in walks.closure(form.code.main.served, called)}
    return reached - entered - ops.CALLING - {b"IdentityN"}
