"""Names each weight, and decides which weight of the other model it is to be compared with."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tf_fingerprint_ext.comparison.changes import Change
from tf_fingerprint_ext.comparison.model_or_record import Side
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.models.model import Quantization
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.object_tree import ALL_VARIABLES, Object, concrete_functions
from tf_fingerprint_ext.text import printable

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
    if not members:
        return []
    tree, bindings = form.code.tree, form.checkpoint.bindings
    places: dict[bytes, int] = {}
    for obj in tree.order:
        if obj.serves_saver:
            continue
        for name in concrete_functions(obj):
            for captured in filter(bindings.__contains__, tree.captures(name)):
                for attribute in bindings[captured].attributes:
                    places.setdefault(attribute.checkpoint_key, len(places))
    return sorted(members, key=lambda key: places.get(key, len(places)))


def _members(form: CanonicalForm) -> list[Object]:
    lists = (obj for obj in form.code.tree.order if obj.is_set)
    return [member for obj in lists for member in obj.children.values() if member.parent is obj]


def is_reordered(old: CanonicalForm, new: CanonicalForm) -> bool:
    """A second build may rename the variables, and then only their shapes tell."""
    old_names, old_shapes = _names_and_shapes(old)
    new_names, new_shapes = _names_and_shapes(new)
    return _is_shuffled(old_names, new_names) or _is_shuffled(old_shapes, new_shapes)


def _names_and_shapes(form: CanonicalForm) -> tuple[list[bytes], list[bytes]]:
    variables = [obj.proto.variable for obj in _members(form)]
    return [v.name for v in variables], [v.shape.SerializeToString() for v in variables]


def _is_shuffled(old: list[bytes], new: list[bytes]) -> bool:
    return old != new and sorted(old) == sorted(new)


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


_VALUE_SUFFIX = b"/.ATTRIBUTES/VARIABLE_VALUE"
# The names that Keras and TensorFlow themselves use. A gate skips these, so the list is narrow.
_TRAINING_STATE = re.compile(
    r"(^|/)(optimizer|\.OPTIMIZER_SLOT|_?metrics|_compile_metrics|_loss_tracker|seed_generator)"
    r"(_[0-9]+)?/"
    r"|(^|/)beta[12]_power(_[0-9]+)?$"
    r"|/(Adam|Adadelta|Adagrad|Ftrl|Momentum|RMSProp|adam_[mv])(_[0-9]+)?$"
)
# A weight may have one of these names too, as the step of a quantizer does.
_COUNTER = re.compile(r"(^|/)(save_counter|global_step|step|epoch|total|count)(_[0-9]+)?$")


class Weight(NamedTuple):
    side: Side
    key: bytes
    tensor: TensorDigest

    @property
    def short_key(self) -> str:
        return printable(self.key.removesuffix(_VALUE_SUFFIX))

    @property
    def where(self) -> str:
        """A checkpoint's key is the user's own path, but a key in HDF5 is only a position."""
        name = printable(self.side.names.get(self.key, ""))
        if name in ("", "Variable", self.short_key):
            return self.short_key
        return f"{self.short_key} ({name})" if self.side.forms else name

    @property
    def source(self) -> str:
        """The shorter name by which another weight refers to this one."""
        return self.short_key if self.side.forms else self.where

    @property
    def layer(self) -> str:
        """The scope of the weight. One that has none stands for itself."""
        for name in (printable(self.side.names.get(self.key, "")), self.short_key):
            scope, _, last = name.rpartition("/")
            if scope and not last.isdigit():
                return scope
        name = self.where
        return name if self.side.forms else name.rpartition("/")[0] or name

    @property
    def quantization(self) -> Quantization | None:
        return self.side.quantization(self.key)

    @property
    def has_unknown_quantization(self) -> bool:
        return (found := self.quantization) is not None and not found.scales

    @property
    def is_training_state(self) -> bool:
        """Its name must say so, and the model must not compute with it."""
        names = self.short_key, self.side.names.get(self.key, "")
        if self.key in self.side.computes_with:
            return False
        if any(map(_TRAINING_STATE.search, names)):
            return True
        dtype, shape = self.tensor[:2]
        is_integer = dtypes.name(dtype).startswith(("int", "uint"))
        # Only a graph can show that nothing computes with a float, such as a metric's total.
        may_count = not shape and (is_integer or bool(self.side.forms))
        return may_count and any(map(_COUNTER.search, names))

    @property
    def counts(self) -> bool:
        """Whether it is neither training state nor a seed that nothing reads."""
        return bool(self.tensor.digest) and not self.is_training_state


# Weights that are to be compared have the same slot. It is their key, unless that is arbitrary.
Weights = dict[bytes, Weight]


def pair_weights(old: Side, new: Side) -> tuple[Weights, Weights]:
    has_names = bool(old.forms and new.forms)
    olds, news = distinct_weights(old, has_names), distinct_weights(new, has_names)
    if not has_names:
        return olds, news
    before = members_by_use(olds, old.forms[0])
    after = members_by_use(news, new.forms[0])
    by_use = len(before) == len(after)
    return _in_slots(olds, before, by_use), _in_slots(news, after, by_use)


def distinct_weights(side: Side, use_names: bool = True) -> Weights:
    """All but the second copies that Keras stores."""
    copies = second_copies(side.tensors, side.names if use_names else {})
    return {key: Weight(side, key, t) for key, t in side.tensors.items() if key not in copies}


def _in_slots(weights: Weights, members: list[bytes], by_use: bool) -> Weights:
    """Members go by their use, or by their name if one model has more of them."""
    slots = dict(weights)
    seen: dict[str, int] = {}
    for key in members:
        name = "" if by_use else weights[key].side.names.get(key, "")
        seen[name] = seen.get(name, 0) + 1
        slot = b"\0%a %d" % (name, seen[name])
        if slot not in weights:
            slots[slot] = slots.pop(key)
    return slots
