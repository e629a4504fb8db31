"""Chooses the functions to compare once, as calls, where inlining them all would cost too much."""

from collections import Counter
from collections.abc import Iterable

from tf_fingerprint_ext.comparison.equivalence.steps import Plan, Steps

_ALWAYS_INLINED_STEPS = 5000
_MOST_GROWTH = 4
_PLUMBING = (b"Identity", b"NoOp")


def shared_functions(steps: Steps, plans: Iterable[Plan]) -> frozenset[bytes]:
    """None for a graph that stays small when inlined; else those called from several places.

    Wrapping a function adds little to either size, so it rarely changes the choice.
    """
    callees: dict[bytes | None, list[bytes]] = {}
    sizes: Counter[bytes | None] = Counter()
    order: list[bytes | None] = []  # Callees come before their callers.
    roots: list[bytes | None] = [None]
    pending: list[tuple[bytes | None, bool]] = []
    while pending or roots:
        name, is_read = pending.pop() if pending else (roots.pop(), False)
        if is_read:
            order.append(name)
        elif name not in callees:
            bodies = plans if name is None else [steps.routine(name).plan]
            meanings = [step.meaning for plan in bodies for step in plan.steps]
            sizes[name] = sum(meaning.op not in _PLUMBING for meaning in meanings)
            callees[name] = [callee for meaning in meanings for callee in meaning.functions]
            pending += [(name, True), *((callee, False) for callee in callees[name])]
            roots += [] if name is None else steps.routine(name).siblings
    most = _ALWAYS_INLINED_STEPS + _MOST_GROWTH * sum(sizes.values())
    for name in order:
        sizes[name] += sum(sizes[callee] for callee in callees[name])
        if sizes[name] > most:
            sites = Counter(callee for names in callees.values() for callee in names)
            return frozenset(callee for callee, times in sites.items() if times > 1)
    return frozenset()
