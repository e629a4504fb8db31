"""A way in which a model reaches outside itself, and the kinds that a user can deny."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from tf_fingerprint_ext.errors import TRUST_IT, Problem, UsageError
from tf_fingerprint_ext.graph.ops import EFFECT_KINDS
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.text import printable, quoted

_COUNTER = re.compile(r"_[0-9]+\b")
_REMEDY = f"Use 'all', or some of {', '.join(EFFECT_KINDS)}."


@dataclass(frozen=True, order=True)
class Effect:
    """`op` is an op's type or a layer's class, and `where` says in words where the model has it."""

    kind: str
    op: str
    where: str
    # The model's own names for that place, unless `where` is just one name.
    _names: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def without_counters(self) -> tuple[str, ...]:
        """It is equal for one effect in two builds, whose names may end in other numbers."""
        names = self._names or (self.where,)
        return (self.kind, self.op, *(_COUNTER.sub("", name) for name in names))

    def __str__(self) -> str:
        return printable(f"{self.kind}: {self.op} in {self.where}")

    def to_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "op": self.op, "where": self.where}


def outside_read_problem(effect: Effect) -> Problem:
    cause = (
        f"reads a fixed path outside itself ({effect.op} in {effect.where}), so its fingerprint "
        "does not describe what would run"
    )
    remedy = (
        f"Store the file's content in the model, as a list or a `tf.saved_model.Asset`. {TRUST_IT} "
        "A gate admits it only from a list that `approve --trust` has made."
    )
    return Problem(".", "outside-read", cause, remedy)


def denied_kinds(deny: str | Iterable[str]) -> frozenset[str]:
    """Reads "all", "a,b" or an iterable of those. A value that would deny nothing is an error."""
    values = one_or_several(deny)
    if not values:
        raise UsageError(f"The list of effects to deny is empty. {_REMEDY}")
    kinds: set[str] = set()
    for value in values:
        if not isinstance(value, str):
            raise UsageError(f"An effect to deny is text, not {type(value).__name__}. {_REMEDY}")
        for name in map(str.strip, value.split(",")):
            if name != "all" and name not in EFFECT_KINDS:
                raise UsageError(f"{quoted(name)} is no kind of effect. {_REMEDY}")
            kinds.update(EFFECT_KINDS if name == "all" else [name])
    return frozenset(kinds)
