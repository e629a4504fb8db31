"""Explains the parts that are neither weights nor assets, for two models of one kind."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from tf_fingerprint_ext.comparison.changes import OPTIMIZER, Change, Role
from tf_fingerprint_ext.comparison.configs import compare_configs
from tf_fingerprint_ext.comparison.graphs import differences, object_changes, signature_changes
from tf_fingerprint_ext.comparison.graphs.program_changes import program_findings
from tf_fingerprint_ext.comparison.model_or_record import Side
from tf_fingerprint_ext.comparison.weights import weight_pairs
from tf_fingerprint_ext.comparison.weights.weight_changes import file_changes
from tf_fingerprint_ext.formats import layout, saved_model
from tf_fingerprint_ext.kinds.checkpoint.checkpoint_model import Checkpoint
from tf_fingerprint_ext.kinds.keras.keras_model import KerasModel
from tf_fingerprint_ext.models.model import Item, Model
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import preset_pin
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.other_ids import LAYER_NAMES, VARIABLE_NAMES
from tf_fingerprint_ext.text import printable, some

_IN_CONFIG = {"signatures": "inputs and outputs", "objects": "training setup"}


_SERVING_CONFIG = f"{layout.EXTRA_ASSETS}saved_model_config.pb"  # It can rewrite the graph.
_OTHER_NAMES = (
    "changed, and the fingerprint covers them, since loading by name uses them. Keras numbers "
    "unnamed layers, so name them, or add `--allow pin`"
)


def outline_changes(part: str, old: Iterable[Item], new: Iterable[Item]) -> Iterator[Change]:
    olds, news = _by_group(part, old), _by_group(part, new)
    pairs = [
        pair for group in news | olds for pair in _paired(olds.get(group, []), news.get(group, []))
    ]
    pairs.sort(key=lambda pair: any(item.is_minor for item in pair if item))
    is_interface = part == "signatures"
    # An op that comes or goes gives its neighbours other inputs, and its successors other names.
    has_shifted = not all(a and b for a, b in pairs)
    for a, b in pairs:
        if a and b:
            for what in _differences(a.settings, b.settings):
                role = Role.UNKNOWN if b.is_minor else Role.SETTING
                yield Change(part, "changed", b.name, what, is_interface, _role=role)
            for what in _differences(a.links, b.links):
                yield Change(part, "rewired", b.name, what, incidental=has_shifted)
        elif a:
            yield Change(part, "removed", a.name, "removed", is_interface, a.is_minor)
        elif b:
            yield Change(part, "added", b.name, "added", b.is_required, b.is_minor)


def _by_group(part: str, items: Iterable[Item]) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in items:
        if item.part == part:
            groups.setdefault(item.group or item.name, []).append(item)
    return groups


def _paired(olds: list[Item], news: list[Item]) -> list[tuple[Item | None, Item | None]]:
    """In order, but from the back for as long as they are alike."""
    tail = []
    while olds and news and olds[-1].settings == news[-1].settings:
        tail.append((olds.pop(), news.pop()))
    return [*zip_longest(olds, news), *reversed(tail)]


def _differences(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield f"{name} {old.get(name, '(none)')} -> {new.get(name, '(none)')}"


def structure_changes(part: str, old: Model, new: Model) -> list[Change]:
    changes: Iterable[Change] = ()
    if old.forms and new.forms:
        changes = graph_changes(part, old.forms, new.forms)
    elif isinstance(old, KerasModel) and isinstance(new, KerasModel):
        changes = [*_compare_keras(part, old, new), *_compare_layouts(old, new)]
    elif isinstance(old, Checkpoint) and isinstance(new, Checkpoint):
        changes = _compare_object_graphs(old, new)
    else:
        changes = outline_changes(part, old.outline(), new.outline())
    return [change for change in changes if change.part == part]


def _listed(names: Iterable[bytes]) -> str:
    return some([printable(name) for name in names]) or "none"


def _compare_keras(part: str, old: KerasModel, new: KerasModel) -> Iterable[Change]:
    if part == "program" or (old.config is None) == (new.config is None):
        return compare_configs(old.config, new.config)
    if part == "objects" and not any(m.config and m.config.training for m in (old, new)):
        return []
    kind, side = ("added", "old") if old.config is None else ("removed", "new")
    return [Change(part, kind, _IN_CONFIG[part], f"{kind}: the {side} file holds only weights")]


def _compare_layouts(old: KerasModel, new: KerasModel) -> Iterator[Change]:
    was, now = old.layout, new.layout
    # Adding or removing a layer moves all of this, and is reported by itself.
    follows = old.fingerprint.program != new.fingerprint.program

    def change(what: str, incidental: bool = False) -> Change:
        return Change("objects", "changed", "weights file", what, incidental=incidental)

    if was.traits != now.traits:
        yield change(f"layout {_listed(was.traits)} -> {_listed(now.traits)}")
    if bool(was.backslashed) != bool(now.backslashed):
        yield change(f"paths {'now' if now.backslashed else 'no longer'} have backslashes")
    else:
        for verb, one, other in (("removed", was, now), ("added", now, was)):
            if groups := sorted(set(one.groups).difference(other.groups)):
                yield change(f"groups {verb}: {_listed(groups)}", follows)
        if was.backslashed != now.backslashed:
            yield change("other paths have backslashes", follows)
    if stored := sorted({key for key, _ in set(was.forms) ^ set(now.forms)}):
        yield change(f"stored in another byte order or type: {_listed(stored)}", follows)
    if was.layer_names != now.layer_names and old.legacy and new.legacy:
        names = old.legacy.layer_names, new.legacy.layer_names
        what = (
            f"layer names, which by_name=True matches: {_listed(names[0])} -> {_listed(names[1])}"
        )
        yield change(what, follows)


def _compare_object_graphs(old: Checkpoint, new: Checkpoint) -> Iterator[Change]:
    if old.fingerprint.objects == new.fingerprint.objects:
        return
    if old.graph is None or new.graph is None:
        kind = "added" if old.graph is None else "removed"
        yield Change("objects", kind, "checkpoint", f"object graph {kind}: one binds by name")
        return
    was, now = _edges(old.graph), _edges(new.graph)
    changes = [Change("objects", "removed", path, "removed") for path in _tops(was, now)]
    changes += (Change("objects", "added", path, "added") for path in _tops(now, was))
    if not changes:
        changes += (
            Change("objects", "rewired", path, f"was {was[path]}, and is now {now[path]}")
            for path in was
            if was[path] != now[path]
        )
    what = "its objects have other names, slots or keys, or another order"
    yield from changes or [Change("objects", "changed", "checkpoint", what)]


def _edges(graph: view.TrackableObjectGraph) -> dict[str, str]:
    """For each attribute, the first path that reaches the object to which it leads."""
    first, edges, pending = {0: ""}, {}, [0] if graph.nodes else []
    for node in pending:
        for child in graph.nodes[node].children:
            path = f"{first[node][-200:]}/{printable(child.local_name)}".removeprefix("/")
            if child.node_id not in first and 0 <= child.node_id < len(graph.nodes):
                first[child.node_id] = path
                pending.append(child.node_id)
            edges[path] = first.get(child.node_id, "nothing")
    return edges


def _tops(one: dict[str, str], other: dict[str, str]) -> list[str]:
    """The paths that only `one` has, less those below another such path."""
    only = one.keys() - other.keys()
    return [path for path in one if path in only and path.rpartition("/")[0] not in only]


def graph_changes(
    part: str, olds: Sequence[CanonicalForm], news: Sequence[CanonicalForm]
) -> Iterator[Change]:
    by_tags = {saved_model.tags(form.meta): form for form in reversed(news)}
    pairs = {a: by_tags.pop(tags) for a in olds if (tags := saved_model.tags(a.meta)) in by_tags}
    gone = [form for form in olds if form not in pairs]
    fresh = [form for form in news if form not in pairs.values()]
    if len(gone) == len(fresh):  # Tags were renamed.
        pairs.update(zip(gone, fresh, strict=True))
    else:
        for kind, forms in (("removed", gone), ("added", fresh)):
            # `tf.saved_model.load` needs no tags only while there is one MetaGraph.
            breaking = part == "signatures" and (kind == "removed" or len(olds) == 1)
            for form in forms:
                where = f"[{signature_changes.tags_text(form.meta)}]"
                yield Change(part, kind, where, f"{kind} MetaGraph", breaking)
    for a, b in pairs.items():
        if getattr(a, part) == getattr(b, part):
            continue
        prefix = f"[{signature_changes.tags_text(b.meta)}] " if len(olds) + len(news) > 2 else ""
        if part == "program":
            yield from _program_changes(a, b, prefix)
        elif part == "signatures":
            yield from signature_changes.signature_changes(a.meta, b.meta, prefix)
        else:
            changes = object_changes.object_changes(a, b, prefix)
            yield from weight_pairs.without_members(changes, a, b, prefix)


def _program_changes(old: CanonicalForm, new: CanonicalForm, prefix: str) -> list[Change]:
    found = program_findings(old.code, new.code)
    changes = differences.to_changes(found, prefix)
    only_plumbing = all(finding.rank == differences.PLUMBING for finding in found)
    if not (only_plumbing and weight_pairs.is_reordered(old, new)):
        return changes
    cause = Change("program", "moved", prefix + "restore op", "follows the order of _all_variables")
    return [cause, *(dataclasses.replace(change, incidental=True) for change in changes)]


def pinned_changes(old: Side, new: Side) -> tuple[Change, ...]:
    """The changes that the ID leaves out and the fingerprint covers, each under its part."""
    olds, news = dict(old.pinned), dict(new.pinned)
    for graph in set(layout.GRAPHS) & (olds.keys() ^ news.keys()):
        # The file is there on both sides. A record may be too old to say that the pin covers it.
        for side, pinned in ((old, olds), (new, news)):
            if graph in side.files:
                pinned[graph] = side.files[graph]
    changes: list[Change] = []
    for part in ("program", "objects", "weights", "assets"):
        before = {name: file for name, file in olds.items() if _part_of(name) == part}
        after = {name: file for name, file in news.items() if _part_of(name) == part}
        changes += file_changes(part, before, after)
    return tuple(_with_optimizer_apart(_explained(change), old, new) for change in changes)


def _explained(change: Change) -> Change:
    if change.where in (LAYER_NAMES, VARIABLE_NAMES) and change.kind == "changed":
        return replace(change, what=_OTHER_NAMES)
    return change


def _part_of(name: str) -> str:
    """What we cannot classify counts as the program, which is the hardest to allow."""
    if name.startswith(layout.VARIABLES) or preset_pin.spelled([name], preset_pin.TASK_WEIGHTS):
        return "weights"
    if name in (LAYER_NAMES, VARIABLE_NAMES):
        return "objects"
    if name.startswith(layout.EXTRA_ASSETS) and name != _SERVING_CONFIG:
        return "assets"
    return "program"


def _with_optimizer_apart(change: Change, old: Side, new: Side) -> Change:
    is_metadata = change.where == layout.KERAS_METADATA and change.kind == "changed"
    if not is_metadata or old.model is None or new.model is None:
        return change
    from tf_fingerprint_ext.effects.keras_metadata import without_optimizer

    before, after = (without_optimizer(m.snapshot, m.files) for m in (old.model, new.model))
    if before is None or before != after:
        return change
    return replace(change, part=OPTIMIZER, what="the optimizer's settings changed")
