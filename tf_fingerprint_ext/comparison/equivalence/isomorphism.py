"""Pairs the terms of two models one to one, or says where they part."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence

from tf_fingerprint_ext.comparison.equivalence.source import tensor_of
from tf_fingerprint_ext.comparison.equivalence.steps import CALL
from tf_fingerprint_ext.comparison.equivalence.terms import UNAWAITED, Term, TermKind
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.text import printable, shape_text, some


def difference(roots: Iterable[tuple[Term, Term]]) -> str:
    """Empty if one pairing makes each old root the same graph as its new one."""
    return _Pairing().run(roots)


class _Pairing:
    def __init__(self) -> None:
        self._new_of: dict[Term, Term] = {}
        self._old_of: dict[Term, Term] = {}
        self._pending: deque[tuple[Term, Term, Term | None]] = deque()  # With the new one's user.
        self._sets: deque[tuple[Term, Term]] = deque()
        self._conflict = ""

    def run(self, roots: Iterable[tuple[Term, Term]]) -> str:
        self._pending.extend((old, new, None) for old, new in roots)
        # Sets come last, when their members have had every chance to be paired by an edge.
        while self._pending or self._sets:
            if self._pending:
                found = self._pair(*self._pending.popleft())
            else:
                found = self._pair_sets(*self._sets.popleft())
            if found:
                return found
        return self._conflict

    def _pair(self, old: Term, new: Term, user: Term | None) -> str:
        if (old is new and old.is_pure) or self._new_of.get(old) is new:
            return ""
        for side, term in (("old", old), ("new", new)):
            if term.doubt:
                return f"in the {side} model, {term} {term.doubt}"
        if old.operation is not new.operation or old.kind is not new.kind:
            return _unlike(old, new, user)
        if old in self._new_of or new in self._old_of:  # The cause may yet turn up elsewhere.
            one, two = ("old", "new") if old in self._new_of else ("new", "old")
            self._conflict = self._conflict or (
                f"the {one} model uses one {old if one == 'old' else new} "
                f"where the {two} model has two"
            )
            return ""
        self._new_of[old], self._old_of[new] = new, old
        if len(old.inputs) != len(new.inputs) or len(old.bodies) != len(new.bodies):
            return f"{new} has other inputs, contents or functions than the old model's {old}"
        for (a, port), (b, other) in zip(old.inputs, new.inputs, strict=True):
            if port != other and a.operation is b.operation:
                return f"{new} takes output {other} of {b}, not output {port}"
            self._pending.append((a, b, new))
        self._pending.extend((a, b, new) for a, b in zip(old.bodies, new.bodies, strict=True))
        if old.after or new.after:
            self._sets.append((old, new))
        return ""

    def _pair_sets(self, old: Term, new: Term) -> str:
        members = set(new.after)
        both = {term for term in old.after if self._new_of.get(term, term) in members}
        members.difference_update([self._new_of.get(term, term) for term in both])
        olds, news = _ordered(term for term in old.after if term not in both), _ordered(members)
        if len(olds) != len(news):
            side, more, fewer = (
                ("old", olds, news) if len(olds) > len(news) else ("new", news, olds)
            )
            extra = _surplus(more, fewer)
            while extra.operation.op == UNAWAITED:
                extra = extra.after[0]
            before = f" before {new}" if new.where.node else ""
            return f"only the {side} model runs {extra}{before}"
        self._pending.extend((a, b, None) for a, b in zip(olds, news, strict=True))
        return ""


def _ordered(terms: Iterable[Term]) -> list[Term]:
    """Terms that look alike keep the order of their graph, which is the best guess left."""
    return sorted(terms, key=lambda term: (term.operation.number, term.outline, term.number))


def _surplus(more: Sequence[Term], fewer: Sequence[Term]) -> Term:
    counts = Counter(term.outline for term in more) - Counter(term.outline for term in fewer)
    return next(term for term in more if counts[term.outline])


def _unlike(old: Term, new: Term, user: Term | None) -> str:
    a, b = tensor_of(old), tensor_of(new)
    if a is not None and b is not None:
        was, now = (f"{dtypes.name(t.dtype)} {shape_text(t.shape)}" for t in (a, b))
        change = "has other values" if was == now else f"is {now}, not {was}"
        is_named = user is not None and user.where.node
        return f"{new.where}, an input of {user}, {change}" if is_named else f"{new.where} {change}"
    for side, term, other in (("old", old, new), ("new", new, old)):
        if term.operation.op == CALL and len(term.bodies) > max(1, len(other.bodies)):
            return f"only in the {side} model may Grappler swap another function into {term}"
        is_read = term.only_reads and other.is_pure
        if term.kind is TermKind.EFFECT and (is_read or term.operation is other.operation):
            return f"only in the {side} model does {term} depend on state that is not fixed"
    if old.operation.op != new.operation.op or old.operation is new.operation:
        return f"the old model has {old} where the new model has {new}"
    before, after = dict(old.operation.traits), dict(new.operation.traits)
    keys = [k for k in {**before, **after} if before.get(k, ...) != after.get(k, ...)]
    return f"{new} differs in {some([printable(key[:200]) for key in keys]) or 'its order'}"
