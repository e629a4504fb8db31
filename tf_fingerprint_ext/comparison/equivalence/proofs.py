"""Decides, for each signature of one MetaGraph, whether another MetaGraph computes the same."""

from collections.abc import Iterable

from tf_fingerprint_ext.comparison.equivalence.behaviour import Behaviour, behaviour
from tf_fingerprint_ext.comparison.equivalence.isomorphism import difference
from tf_fingerprint_ext.comparison.equivalence.resources import Runtime
from tf_fingerprint_ext.comparison.equivalence.source import Source
from tf_fingerprint_ext.comparison.equivalence.terms import Pool, UnprovableError
from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.kinds.saved_model.folder_model import SavedModel
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.text import quoted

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
