"""The exit code of `diff`, and the last line, which says the same in words."""

from collections.abc import Sequence
from typing import NamedTuple

from tf_fingerprint_ext.cli.outcomes import FAILED, FINE, UNABLE
from tf_fingerprint_ext.comparison.measures import UNDECIDED, Gate

_WORDS = {FINE: "Passed", FAILED: "Not passed", UNABLE: "Undecided"}


class Conclusion(NamedTuple):
    code: int
    why: str  # In our own words only, with no name from a model.

    @property
    def word(self) -> str:
        return _WORDS[self.code]


def conclude(
    success: str, objections: Sequence[str], gates: Sequence[Gate], outputs: Gate | None = None
) -> Conclusion:
    """What is undecided outweighs the `objections`, but not a gate or outputs that failed."""
    unpassed = [gate for gate in gates if not gate]
    verdicts = {gate.verdict for gate in unpassed}
    reasons = [
        f"the gate {gate.name} {'is undecided' if gate.verdict == UNDECIDED else 'failed'}"
        for gate in unpassed
    ]
    if outputs is not None and not outputs:
        verdicts.add(outputs.verdict)
        is_open = outputs.verdict == UNDECIDED
        reasons.insert(0, "the run shows nothing" if is_open else "the outputs do not agree")
    if not reasons and not objections:
        return Conclusion(FINE, success + ", and every gate passed" * bool(gates))
    code = UNABLE if verdicts == {UNDECIDED} else FAILED
    return Conclusion(code, "; ".join([*reasons, *objections]))
