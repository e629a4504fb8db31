"""Decides, for each signature of one MetaGraph, whether another MetaGraph computes the same."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence

from tf_fingerprint_ext.comparison.equivalence.behaviour import Behaviour, behaviour
from tf_fingerprint_ext.comparison.equivalence.resources import Runtime
from tf_fingerprint_ext.comparison.equivalence.source import Source, tensor_of
from tf_fingerprint_ext.comparison.equivalence.steps import CALL
from tf_fingerprint_ext.comparison.equivalence.terms import (
    UNAWAITED,
    Pool,
    Term,
    TermKind,
    UnprovableError,
)
from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.kinds.saved_model.folder_model import SavedModel
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.text import printable, quoted, shape_text, some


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


MetaGraph = tuple[SavedModel, CanonicalForm]


def doubts(
    old: MetaGraph, new: MetaGraph, keys: Iterable[bytes], ignore_debug: bool
) -> tuple[dict[bytes, str], set[bytes]]:
    """For each key, why it is not proved; empty if it is. Both loaders must bear the proof out.

    Also the keys that are not proved unless a variable may equal a constant.
    """
    found, pool = dict.fromkeys(keys, ""), Pool()
    sources = {"old": Source(*old, pool), "new": Source(*new, pool)}
    frozen: set[bytes] = set()
    for loader in Runtime:
        open_keys = [key for key, doubt in found.items() if not doubt]
        # What Serving's graph shows is usually true of both, so only the second loader is named.
        prefix = f"under {loader.value}, " if loader is Runtime.PYTHON else ""
        for freezes in (False, True):
            if not open_keys:
                break
            sides = []
            for side, source in sources.items():
                try:
                    sides.append(behaviour(source, loader, ignore_debug, freezes))
                except (UnprovableError, MalformedError) as error:
                    is_malformed = isinstance(error, MalformedError)
                    subject = f"in the {side} model," if is_malformed else f"the {side} model"
                    return found | dict.fromkeys(open_keys, f"{prefix}{subject} {error}"), frozen
            comparison = _Comparison(*sides)
            for key in open_keys:
                doubt = comparison.doubt(key)
                found[key] = doubt and prefix + doubt
            open_keys = [key for key in open_keys if found[key]]
            frozen.update(open_keys)
    return found, frozen


class _Comparison:
    def __init__(self, old: Behaviour, new: Behaviour) -> None:
        self._old, self._new = old, new
        self._groups: dict[frozenset[bytes], str] = {}

    def doubt(self, key: bytes) -> str:
        old, new = self._old, self._new
        if key not in old.signatures and key not in new.signatures:  # Only the other loader has it.
            return ""
        if doubt := self._alone(key):
            return doubt
        group = self._group(key)
        if len(group) == 1 and not (old.loading or new.loading):
            return ""
        if group not in self._groups:
            self._groups[group] = self._together(group)
        return self._groups[group]

    def _alone(self, key: bytes) -> str:
        for side, found in (("old", self._old), ("new", self._new)):
            if key not in found.signatures:
                return f"the {side} model has no such signature"
        if self._new.by_position[key] < self._old.by_position[key]:
            return "the new model takes fewer inputs by position"
        return difference([(self._old.signatures[key], self._new.signatures[key])])

    def _group(self, key: bytes) -> frozenset[bytes]:
        """A signature, and all that can change what it finds in the state of either model."""
        sides = self._old, self._new
        if any(side.loading for side in sides):
            return frozenset(other for side in sides for other in side.signatures)
        group, pending = {key}, [key]
        while pending:
            member = pending.pop()
            for side in sides:
                if used := side.uses.get(member):
                    writers = {
                        k for k, written in side.writes.items() if not used.isdisjoint(written)
                    }
                    pending += writers - group
                    group |= writers
        return frozenset(group)

    def _together(self, group: frozenset[bytes]) -> str:
        old, new = self._old, self._new
        for key in sorted(group):
            if doubt := self._alone(key):
                return f"the signature {quoted(key)} may change its state, and there {doubt}"
        roots = [(old.signatures[key], new.signatures[key]) for key in sorted(group)]
        if old.loading and new.loading:
            if doubt := difference([(old.loading, new.loading)]):
                return f"while loading, {doubt}"
            roots.append((old.loading, new.loading))
        elif old.loading or new.loading:
            side = "old" if old.loading else "new"
            return f"loading the {side} model does more than fill its variables and tables"
        return difference(roots)
