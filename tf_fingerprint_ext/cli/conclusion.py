"""The exit code of `diff`, and the last line, which says the same in words."""

from collections.abc import Sequence
from typing import NamedTuple

from tf_fingerprint_ext.cli.output import FAILED, FINE, UNABLE
from tf_fingerprint_ext.comparison.measures import UNDECIDED, Gate

_WORDS = {FINE: "Passed", FAILED: "Not passed", UNABLE: "Undecided"}


class Conclusion(NamedTuple):
    code: int
    why: str  # In our own words only, with no name from a model.

    @property
    def word(self) -> str:
        return _WORDS[self.code]


def conclude(
    success: str,
    objections: Sequence[str],
    gates: Sequence[Gate],
    outputs: Gate | None = None,
    mismatch: str = "",
) -> Conclusion:
    """What is undecided outweighs the `objections`, but not a gate or outputs that failed.

    `mismatch` says what it means if the `outputs` failed.
    """
    unpassed = [gate for gate in gates if gate.blocks]
    verdicts = {gate.verdict for gate in unpassed}
    reasons = [_reason(gate) for gate in unpassed]
    if outputs is not None and not outputs:
        verdicts.add(outputs.verdict)
        is_open = outputs.verdict == UNDECIDED
        reasons.insert(0, "the run settles nothing" if is_open else mismatch)
    if not reasons and not objections:
        if undecided := [gate.name for gate in gates if not gate]:
            return Conclusion(
                FINE, f"{success}, and no gate failed ({', '.join(undecided)} undecided)"
            )
        return Conclusion(FINE, f"{success}, and every gate passed" if gates else success)
    code = UNABLE if verdicts == {UNDECIDED} else FAILED
    return Conclusion(code, "; ".join([*reasons, *objections]))


def _reason(gate: Gate) -> str:
    if gate.verdict == UNDECIDED:
        return f"the gate {gate.name} is undecided"
    remedy = "" if gate.required else f" (`--allow {gate.name}` accepts that)"
    return f"the gate {gate.name} failed{remedy}"


def worth_showing(gates: Sequence[Gate]) -> list[Gate]:
    """The last line speaks for the others."""
    return [gate for gate in gates if gate.required or gate.blocks]
