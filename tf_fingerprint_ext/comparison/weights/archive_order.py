"""Sees through the order of `_all_variables`, which some Keras versions draw from memory addresses.

Those versions store each weight under its place in that list, and most store it once more under
the model's own list of variables.
"""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from tf_fingerprint_ext.comparison.changes import Change
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.object_tree import ALL_VARIABLES, Object, concrete_functions

_MEMBER_KEY = re.compile(rb"(?:.*/)?_all_variables/[0-9]+/\.ATTRIBUTES/VARIABLE_VALUE")
_MEMBER_PATH = re.compile(r"(?:.*[/ ])?_all_variables/[0-9]+")
_REORDERED = "the same variables in another order, which Keras picks at random"


def _is_member(key: bytes) -> bool:
    return ALL_VARIABLES in key and _MEMBER_KEY.fullmatch(key) is not None


def second_copies(tensors: Mapping[bytes, TensorDigest], names: Mapping[bytes, str]) -> set[bytes]:
    """The members' keys that repeat the name and the values of a key outside the list."""
    members = list(filter(_is_member, tensors))
    if not members:
        return set()
    originals = Counter((names.get(key), t) for key, t in tensors.items() if not _is_member(key))
    copies = set()
    for key in members:
        if originals[names.get(key), tensors[key]]:
            originals[names.get(key), tensors[key]] -= 1
            copies.add(key)
    return copies


def members_by_use(keys: Iterable[bytes], form: CanonicalForm) -> list[bytes]:
    """The members among `keys`, in the order in which the model's functions capture them."""
    members = list(filter(_is_member, keys))
    tree, bindings = form.code.tree, form.checkpoint.bindings
    places: dict[bytes, int] = {}
    for obj in tree.order if members else ():
        for name in () if obj.serves_saver else concrete_functions(obj):
            for captured in filter(bindings.__contains__, tree.captures(name)):
                for attribute in bindings[captured].attributes:
                    places.setdefault(attribute.checkpoint_key, len(places))
    return sorted(members, key=lambda key: places.get(key, len(places)))


def _members(form: CanonicalForm) -> list[Object]:
    lists = (obj for obj in form.code.tree.order if obj.is_set)
    return [member for obj in lists for member in obj.children.values() if member.parent is obj]


def is_reordered(old: CanonicalForm, new: CanonicalForm) -> bool:
    """A second build may rename the variables, and then only their shapes tell."""
    variables = [[obj.proto.variable for obj in _members(form)] for form in (old, new)]
    names = [[variable.name for variable in side] for side in variables]
    shapes = [[variable.shape.SerializeToString() for variable in side] for side in variables]
    return any(a != b and sorted(a) == sorted(b) for a, b in (names, shapes))


def without_members(
    changes: Iterable[Change], old: CanonicalForm, new: CanonicalForm, prefix: str
) -> Iterator[Change]:
    """Changes of `objects`, in which those of the list's members are one line or incidental."""
    reordered = is_reordered(old, new)
    if reordered:
        yield Change("objects", "moved", prefix + ALL_VARIABLES.decode(), _REORDERED)
    for change in changes:
        if not _MEMBER_PATH.fullmatch(change.where):
            yield change
        elif not reordered:
            yield dataclasses.replace(change, incidental=True)
