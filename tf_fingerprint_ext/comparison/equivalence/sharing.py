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
    callees: dict[bytes | None, list[bytes]] = {None: []}
    sizes: Counter[bytes | None] = Counter()

    def read(name: bytes | None, plan: Plan) -> None:
        sizes[name] += sum(step.meaning.op not in _PLUMBING for step in plan.steps)
        for step in plan.steps:
            callees[name] += step.meaning.functions

    for plan in plans:
        read(None, plan)
    pending = list(callees[None])
    while pending:
        name = pending.pop()
        if name not in callees:
            callees[name] = []
            routine = steps.routine(name)
            read(name, routine.plan)
            pending += callees[name] + routine.siblings
    most = _ALWAYS_INLINED_STEPS + _MOST_GROWTH * sum(sizes.values())
    for callee in steps.library.described:  # Callees come before their callers.
        if callee in callees:
            sizes[callee] = min(most + 1, sizes[callee] + sum(sizes[c] for c in callees[callee]))
    sizes[None] += sum(sizes[name] for name in callees[None])
    if max(sizes.values()) <= most:
        return frozenset()
    sites = Counter(name for names in callees.values() for name in names)
    return frozenset(name for name, times in sites.items() if times > 1)
