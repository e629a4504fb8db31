"""The gates of `diff`. Each one passes only on evidence, and is undecided where that is missing."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tf_fingerprint_ext.comparison.changes import OPTIMIZER, RETRAIN, Diff, Topic
from tf_fingerprint_ext.comparison.measures import (
    FAILED,
    PASSED,
    UNDECIDED,
    Gate,
    nonfinite_text,
    relative_text,
)
from tf_fingerprint_ext.comparison.model_or_record import Side
from tf_fingerprint_ext.comparison.weights.weight_changes import WeightChange
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.fingerprint import OPAQUE, PARTS
from tf_fingerprint_ext.formats import dtypes, layout
from tf_fingerprint_ext.graph.ops import UNKNOWN_OP
from tf_fingerprint_ext.scheme.signatures import callable_signatures
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.text import count, printable, quoted

_LONE = "a lone fingerprint.pb cannot tell. Give the model itself"
_OPAQUE = "an opaque model is known only by its bytes"
_TWO_KINDS = "the models are of two kinds, so only their weights' content was compared"


@dataclass(frozen=True)
class Rules:
    """What the user accepts of a change."""

    fail_on: frozenset[str] = frozenset()  # The gates that must not even be undecided.
    max_change: float | None = None
    allow: frozenset[str] = frozenset()  # Parts that may change, and gates that are not run.

    @property
    def names_parts(self) -> bool:
        return not self.allow.issubset(_ALWAYS_RUN)

    def __bool__(self) -> bool:
        return bool(self.fail_on or self.allow) or self.max_change is not None


@dataclass(frozen=True)
class Evidence:
    old: Side
    new: Side
    diff: Diff
    weights: list[WeightChange]

    @property
    def has_record_only(self) -> bool:
        return self.old.model is None or self.new.model is None

    @property
    def has_two_kinds(self) -> bool:
        return self.diff.old.kind != self.diff.new.kind

    def changed(self, *parts: str) -> bool:
        return any(part in self.diff.changed for part in parts)


# A verdict other than PASSED, and its reason.
Objection = tuple[str, str]


def _nonfinite(evidence: Evidence) -> Iterator[Objection]:
    yield from _new_nonfinite(evidence)
    yield from _unread_weights(evidence)
    for change, _, new in evidence.weights:
        if new is None or not new.counts or new.tensor.dtype == dtypes.STRING:
            continue
        if not dtypes.item_size(new.tensor.dtype) or new.has_unknown_quantization:
            yield UNDECIDED, f"{change}, and numbers in that dtype cannot be read"


def _new_nonfinite(evidence: Evidence) -> Iterator[Objection]:
    for movement in evidence.diff.movements:
        if text := nonfinite_text(movement.new_nans, movement.new_infinities):
            yield FAILED, f"{movement.where} has {text}"
    if evidence.changed("program") and not evidence.has_record_only:
        from tf_fingerprint_ext.comparison.weights import graph_constants

        for where in graph_constants.new_nonfinite(
            evidence.old, evidence.new, evidence.diff.equivalent
        ):
            yield FAILED, f"{where} is new and holds a NaN or an infinity"


def _unread_weights(evidence: Evidence) -> Iterator[Objection]:
    if evidence.has_record_only and evidence.changed("weights", "program"):
        yield UNDECIDED, _LONE
    of_savers = [c for c in evidence.diff.pinned if c.where.startswith(layout.VARIABLES)]
    if evidence.new.model and evidence.new.model.assets_hold_weights:
        of_savers += [change for change in evidence.diff.changes if change.part == "assets"]
    for change in of_savers:
        yield UNDECIDED, f"{change.where} differs, and may hold weights in a format of its own"
    if evidence.changed("program") and not evidence.has_record_only:
        from tf_fingerprint_ext.comparison.weights import graph_constants

        if graph_constants.has_new_compiled_code(evidence.old, evidence.new):
            yield UNDECIDED, "the code that jax2tf compiled changed, and it may hold weights"
        model = evidence.new.model
        if model and model.is_conversion:
            for effect in model.effects():
                if effect.kind == UNKNOWN_OP:
                    yield (
                        UNDECIDED,
                        f"the program changed, and {effect.op} may hold weights of its own",
                    )


def _max_change(evidence: Evidence, most: float) -> Iterator[Objection]:
    yield from _new_nonfinite(evidence)
    for movement in evidence.diff.movements:
        where, size = movement.where, movement.relative
        if movement.new_nans or movement.new_infinities or size is None:
            continue
        if movement.nans:
            yield FAILED, f"{where} still has {count(movement.nans, 'NaN')}"
        elif math.isnan(size):
            yield FAILED, f"{where} was not finite, so its change has no size"
        elif size > most and not movement.training_state:
            yield FAILED, f"{where} moved {relative_text(size)}, which is more than {most:g}"
    yield from _unread_weights(evidence)
    if evidence.has_two_kinds:
        yield UNDECIDED, _TWO_KINDS
    elif not evidence.has_record_only:
        yield from _unmeasured(evidence)


def _unmeasured(evidence: Evidence) -> Iterator[Objection]:
    from tf_fingerprint_ext.comparison.weights import distance, graph_constants

    for change, old, new in evidence.weights:
        if old and new and (old.tensor == new.tensor or distance.is_comparable(old, new)):
            continue
        if any(weight and weight.counts for weight in (old, new)):
            yield UNDECIDED, f"{change}, which cannot be measured"
    if evidence.changed("program"):
        for where in graph_constants.replaced(evidence.old, evidence.new):
            yield UNDECIDED, f"{where} changed, and constants in a graph are not measured"
        if not evidence.diff.equivalent:
            yield UNDECIDED, "the program changed, and its constants and settings are not measured"


def _breaking(evidence: Evidence) -> Iterator[Objection]:
    changes = evidence.diff.changes
    yield from ((FAILED, printable(f"{c.where}: {c.what}")) for c in changes if c.breaking)
    if evidence.has_two_kinds:
        yield UNDECIDED, _TWO_KINDS
    elif evidence.old.model and not evidence.old.model.states_outputs:
        yield from _unstated_outputs(evidence)
    elif evidence.has_record_only:
        if evidence.changed("signatures", "objects"):
            yield UNDECIDED, _LONE
    elif any(c.part == "signatures" and c._topic is Topic.UNEXPLAINED for c in changes):
        yield UNDECIDED, "the signatures differ in a way that has no name here"
    elif evidence.changed("program", "objects") and _lacks_signatures(evidence.old):
        yield UNDECIDED, "the old model has no signature that says what its callers rely on"


def _lacks_signatures(side: Side) -> bool:
    return bool(side.forms) and not any(callable_signatures(form.meta) for form in side.forms)


def _unstated_outputs(evidence: Evidence) -> Iterator[Objection]:
    """Only a SavedModel states the shapes of its outputs."""
    doubts = [
        c
        for c in evidence.diff.changes
        if c.part == "program" and c._topic is not Topic.KEEPS_SHAPES
    ]
    for change, old, new in evidence.weights:
        keeps_dtype_and_shape = old and new and old.tensor[:2] == new.tensor[:2]
        is_used = (old and old.counts) or (new and new.counts)
        if is_used and not keeps_dtype_and_shape:
            doubts.append(change)
    for change in doubts:
        yield UNDECIDED, f"{change}, and this kind of file does not state its outputs' shapes"


def _effects(evidence: Evidence) -> Iterator[Objection]:
    yield from ((FAILED, str(effect)) for effect in evidence.diff.new_effects)
    if evidence.has_two_kinds:
        yield UNDECIDED, _TWO_KINDS
    elif evidence.has_record_only:
        yield UNDECIDED, _LONE
    elif evidence.new.model and _may_redirect_effects(evidence):
        for effect in evidence.new.model.effects():
            yield UNDECIDED, f"{effect}, which may now be given another path or other code"


def _may_redirect_effects(evidence: Evidence) -> bool:
    """Whether anything changed that can hold a path or code, other than an asset."""
    return (
        evidence.changed("program", "objects")
        or any(change.where == layout.KERAS_METADATA for change in evidence.diff.pinned)
        or any(new and new.tensor.dtype == dtypes.STRING for _, _, new in evidence.weights)
    )


def _pin(evidence: Evidence) -> Iterator[Objection]:
    yield from ((FAILED, str(change)) for change in evidence.diff.pinned)
    if evidence.has_two_kinds:
        yield UNDECIDED, _TWO_KINDS
    elif evidence.has_record_only:
        yield UNDECIDED, _LONE


_NAMED: dict[str, Callable[[Evidence], Iterator[Objection]]] = {
    "nonfinite": _nonfinite,
    "breaking": _breaking,
    "effects": _effects,
    "pin": _pin,
}
GATE_NAMES = tuple(_NAMED)
ALLOWABLE = (*PARTS, OPTIMIZER, RETRAIN, *GATE_NAMES)
# What `pin` looks at is also filed under the parts, so it is run only when it is asked for.
_ALWAYS_RUN = ("nonfinite", "breaking", "effects")


def parse_rules(
    fail_on: str | Iterable[str], max_change: object, allow: str | Iterable[str]
) -> Rules:
    required = _parse_names(fail_on, GATE_NAMES, "gate to fail on")
    allowed = _parse_names(allow, ALLOWABLE, "part or gate to allow")
    if both := required & allowed:
        raise UsageError(f"The gate {min(both)} is both allowed and required. Drop one of the two.")
    return Rules(required, None if max_change is None else parse_limit(max_change), allowed)


def _parse_names(given: str | Iterable[str], known: Sequence[str], what: str) -> frozenset[str]:
    """Reads "a,b" or an iterable of those. An empty name is an error, as from an unset variable."""
    names = [
        name.strip().lower() for value in one_or_several(given) for name in str(value).split(",")
    ]
    for name in names:
        if name not in known:
            raise UsageError(f"{quoted(name)} is no {what}. Use {', '.join(known)}.")
    return frozenset(names)


def parse_limit(value: object) -> float:
    if isinstance(value, bool) or not (
        isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
    ):
        raise UsageError(
            f"The largest change to allow is {quoted(str(value))}. "
            "Use a finite number of 0 or more, such as 0.1 for a tenth."
        )
    return float(value)


def decide(evidence: Evidence, rules: Rules) -> tuple[Gate, ...]:
    gates = []
    for name, objections in _NAMED.items():
        if name in rules.fail_on or (name in _ALWAYS_RUN and name not in rules.allow):
            gates.append(_gate(name, objections(evidence), required=name in rules.fail_on))
    if rules.max_change is not None:
        gates.append(_gate("max-change", _max_change(evidence, rules.max_change), True))
    if evidence.diff.changed and OPAQUE in (evidence.diff.old.kind, evidence.diff.new.kind):
        return tuple(map(_without_evidence, gates))
    return tuple(gates)


def _without_evidence(gate: Gate) -> Gate:
    if gate.verdict == FAILED:
        return gate
    return Gate(gate.name, UNDECIDED, (_OPAQUE,), gate.required)


def _gate(name: str, objections: Iterable[Objection], required: bool) -> Gate:
    """One certain failure settles a gate, whatever else is unknown."""
    found = dict.fromkeys(objections)
    for verdict in (FAILED, UNDECIDED):
        if reasons := tuple(reason for kind, reason in found if kind == verdict):
            return Gate(name, verdict, reasons, required)
    return Gate(name, PASSED, (), required)
