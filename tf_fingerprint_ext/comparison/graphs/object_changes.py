"""Explains a change of `objects`, by attribute path."""

from collections.abc import Iterator

from tf_fingerprint_ext.comparison.changes import Change, renames
from tf_fingerprint_ext.comparison.values import typed_shape
from tf_fingerprint_ext.formats import saved_model
from tf_fingerprint_ext.scheme import objects
from tf_fingerprint_ext.scheme.encoding import encode
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.object_tree import Object
from tf_fingerprint_ext.text import printable, quoted, some

_KIND_NAMES = {"user_object": "object", "bare_concrete_function": "concrete function"}


def object_changes(old: CanonicalForm, new: CanonicalForm, prefix: str) -> Iterator[Change]:
    for kind, obj, what in _tree_changes(old, new):
        # TensorFlow hangs these under a function; they repeat what is said of the function.
        echo = obj.step.startswith((b"trace_", b"capture_"))
        yield Change("objects", kind, prefix + str(obj), what, incidental=echo)
    if old.checkpoint.fallback != new.checkpoint.fallback:
        what = "its object graph binds objects to keys in another way"
        yield Change("objects", "changed", prefix + "checkpoint", what)
    yield from _collection_changes(old, new, prefix)


def _tree_changes(old: CanonicalForm, new: CanonicalForm) -> Iterator[tuple[str, Object, str]]:
    olds = {obj.path: obj for obj in old.code.tree.order}
    news = {obj.path: obj for obj in new.code.tree.order}
    # What hangs under an object that came or went comes or goes with it.
    gone = {
        p: o for p, o in olds.items() if p not in news and (not o.parent or o.parent.path in news)
    }
    fresh = {
        p: o for p, o in news.items() if p not in olds and (not o.parent or o.parent.path in olds)
    }

    def likeness(obj: Object) -> object:
        traits = (old if gone.get(obj.path) is obj else new).describer.traits(obj)
        return encode([traits["kind"], traits["definition"], list(obj.children)])

    renamed = renames(gone, fresh, likeness)
    for path, obj in gone.items():
        if path in renamed:
            yield "renamed", obj, f"{_kind(obj)} renamed to {fresh.pop(renamed[path])}"
        else:
            yield "removed", obj, f"removed {_summary(obj)}"
    for obj in fresh.values():
        yield "added", obj, f"added {_summary(obj)}"
    for path, b in news.items():
        if a := olds.get(path):
            yield from (("changed", b, what) for what in _trait_changes(old, a, new, b))
            if not (a.is_set and b.is_set):
                yield from (("rewired", b, what) for what in _alias_changes(a, b))


def _kind(obj: Object) -> str:
    return _KIND_NAMES.get(obj.kind, obj.kind.replace("_", " ") or "object")


def _summary(obj: Object) -> str:
    if obj.kind != "variable":
        return _kind(obj)
    variable = obj.proto.variable
    spec = typed_shape(variable.dtype, saved_model.dims(variable.shape))
    return f"{'trainable' if variable.trainable else 'non-trainable'} variable {spec}"


def _trait_changes(old: CanonicalForm, a: Object, new: CanonicalForm, b: Object) -> Iterator[str]:
    if _summary(a) != _summary(b):
        yield f"{_summary(a)} -> {_summary(b)}"
        return
    before, after = old.describer.traits(a), new.describer.traits(b)
    changed = [trait for trait in after if before[trait] != after[trait]]
    for trait in changed:
        if trait == "checkpoint keys":
            yield f"restored from {_keys(old, a)} -> {_keys(new, b)}"
        elif trait == "order of keys" and a.children.keys() != b.children.keys():
            continue  # The keys that came or went are told by themselves.
        elif trait == "definition" and a.kind == "asset":
            yield f"asset {quoted(old.code.asset_name(a))} -> {quoted(new.code.asset_name(b))}"
        elif trait == "definition" and a.kind.endswith("function"):
            yield "its arguments or their specs changed"
        else:
            yield f"its {trait} changed"
    if _saver(a) != _saver(b):
        yield "its slots or saveable objects changed"


def _saver(obj: Object) -> object:
    slots = sorted(slot.slot_name for slot in obj.proto.slot_variables)
    return slots, sorted(entry.key for entry in obj.proto.saveable_objects)


def _keys(form: CanonicalForm, obj: Object) -> str:
    binding = form.checkpoint.bindings.get(obj)
    keys = [quoted(a.checkpoint_key) for a in binding.attributes] if binding is not None else []
    return some(keys) or "nothing"


def _alias_changes(a: Object, b: Object) -> Iterator[str]:
    """Attributes that lead to an object which has its own path elsewhere."""
    for name in sorted(a.children.keys() | b.children.keys()):
        x, y = a.children.get(name), b.children.get(name)
        if x and y:
            if x.path != y.path:
                yield f"attribute {printable(name)} refers to {y}, not {x}"
        elif x and (x.parent, x.step) != (a, name):
            yield f"attribute {printable(name)} removed; it referred to {x}"
        elif y and (y.parent, y.step) != (b, name):
            yield f"attribute {printable(name)} added; it refers to {y}"


def _collection_changes(old: CanonicalForm, new: CanonicalForm, prefix: str) -> Iterator[Change]:
    def variables(form: CanonicalForm) -> dict[tuple[bytes, bytes], bytes]:
        return {
            (key, variable.variable_name): encode(
                objects.describe_collected(form.code, variable, node)
            )
            for key, found in objects.collected_variables(form.code).items()
            for variable, node in found
        }

    olds, news = variables(old), variables(new)
    renamed = renames(olds, news, lambda described: described)
    for key, name in sorted((olds.keys() | news.keys()) - {*renamed, *renamed.values()}):
        a, b = olds.get((key, name)), news.get((key, name))
        if a != b:
            kind = "changed"
            if a is None:
                kind = "added"
            elif b is None:
                kind = "removed"
            yield Change(
                "objects", kind, prefix + printable(name), f"{kind} in collection {quoted(key)}"
            )
