"""Explains a change of `weights` or `assets`. A record alone can tell all of this."""

from collections.abc import Iterator, Mapping

from tf_fingerprint_ext.comparison.changes import Change
from tf_fingerprint_ext.comparison.renaming import renames
from tf_fingerprint_ext.comparison.values import typed_shape
from tf_fingerprint_ext.scheme.digests import FileDigest, TensorDigest
from tf_fingerprint_ext.support.text import count, printable

Tensors = Mapping[bytes, TensorDigest]
_VALUE_SUFFIX = b"/.ATTRIBUTES/VARIABLE_VALUE"


def weight_changes(
    old: Tensors, new: Tensors, old_names: Mapping[bytes, bytes], new_names: Mapping[bytes, bytes]
) -> tuple[list[Change], str]:
    """The changes and their tally. The names are the variables' display names, by key."""
    gone = {key: t for key, t in old.items() if new.get(key) != t}
    fresh = {key: t for key, t in new.items() if old.get(key) != t}
    # The sides are tagged so that a key whose value left can also receive another.
    moves = renames(
        {("old", key): t for key, t in gone.items() if t.digest},
        {("new", key): t for key, t in fresh.items() if t.digest},
        lambda tensor: tensor,
    )
    sources = {target: source for (_, source), (_, target) in moves.items()}
    moved_away = set(sources.values())
    changes = []
    for key, tensor in fresh.items():
        if key in sources:
            kind, what = "moved", f"moved from {_key_text(sources[key], {})}"
        elif key not in old or key in moved_away:
            kind, what = "added", f"added, {_spec(tensor)}"
        elif _spec(old[key]) != _spec(tensor):
            kind, what = "changed", f"{_spec(old[key])} -> {_spec(tensor)}"
        else:
            kind, what = "changed", f"values changed, {_spec(tensor)}"
        changes.append(Change("weights", kind, _key_text(key, new_names), what))
    changes += [
        Change("weights", "removed", _key_text(key, old_names), f"removed, {_spec(tensor)}")
        for key, tensor in gone.items()
        if key not in moved_away and (key not in new or key in sources)
    ]
    kinds = [change.kind for change in changes]
    tally = [f"{kinds.count('changed'):,} of {count(len(old), 'tensor')} changed"]
    tally += [f"{kinds.count(k):,} {k}" for k in ("added", "removed", "moved") if k in kinds]
    return changes, ", ".join(tally)


def _spec(tensor: TensorDigest) -> str:
    return typed_shape(tensor.dtype, tensor.shape)


def _key_text(key: bytes, names: Mapping[bytes, bytes]) -> str:
    short, name = key.removesuffix(_VALUE_SUFFIX), names.get(key, b"")
    telling = name not in (b"", b"Variable", short)
    return printable(short + b" (" + name + b")" if telling else short)


def asset_changes(old: Mapping[str, FileDigest], new: Mapping[str, FileDigest]) -> Iterator[Change]:
    renamed = renames(old, new, lambda file: file)
    for name in sorted((old.keys() | new.keys()) - set(renamed.values())):
        where = printable(name)
        if name in renamed:
            yield Change("assets", "renamed", where, f"renamed to {printable(renamed[name])}")
        elif name not in new:
            yield Change("assets", "removed", where, "removed")
        elif name not in old:
            yield Change("assets", "added", where, f"added, {count(new[name].size, 'byte')}")
        elif old[name] != new[name]:
            what = f"content changed, {old[name].size:,} -> {count(new[name].size, 'byte')}"
            yield Change("assets", "changed", where, what)
