"""Explains a change of `signatures`, and judges whether existing callers would break."""

from collections.abc import Iterator

from tf_fingerprint_ext.comparison.changes import Change, renames
from tf_fingerprint_ext.comparison.values import tensor_text, typed_shape
from tf_fingerprint_ext.formats import dtypes, saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import signatures
from tf_fingerprint_ext.scheme.encoding import encode
from tf_fingerprint_ext.text import printable, quoted, shape_text


def _change(kind: str, where: str, what: str, breaking: bool) -> Change:
    return Change("signatures", kind, where, what, breaking)


def signature_changes(
    old: view.MetaGraphDef, new: view.MetaGraphDef, prefix: str
) -> Iterator[Change]:
    if saved_model.tags(old) != saved_model.tags(new):
        yield _change("renamed", "tags", f"{tags_text(old)} -> {tags_text(new)}", True)
    olds, news = signatures.callable_signatures(old), signatures.callable_signatures(new)
    renamed = renames(olds, news, lambda s: encode(signatures.describe_signature(s)))
    for key, signature in olds.items():
        where = prefix + printable(key)
        if key in renamed:
            yield _change("renamed", where, f"renamed to {printable(renamed[key])}", True)
        elif key not in news:
            yield _change("removed", where, "removed", True)
        else:
            yield from _signature(where, signature, news[key])
    for key in sorted(news.keys() - olds.keys() - set(renamed.values())):
        yield _change("added", prefix + printable(key), "added", False)


def tags_text(meta: view.MetaGraphDef) -> str:
    return printable(b",".join(saved_model.tags(meta))) or "(no tags)"


def _signature(where: str, old: view.SignatureDef, new: view.SignatureDef) -> Iterator[Change]:
    if old.method_name != new.method_name:
        what = f"method {quoted(old.method_name)} -> {quoted(new.method_name)}"
        yield _change("changed", where, what, True)
    old_defaults, new_defaults = wire.as_map(old.defaults), wire.as_map(new.defaults)
    for side, before, after in (
        ("input", old.inputs, new.inputs),
        ("output", old.outputs, new.outputs),
    ):
        olds, news = wire.as_map(before), wire.as_map(after)
        renamed = renames(olds, news, lambda info: encode(signatures.describe_tensor(info)))
        for key, info in olds.items():
            name = f"{side} {printable(key)}"
            if key in renamed:
                yield _change(
                    "renamed", where, f"{name} renamed to {printable(renamed[key])}", True
                )
            elif key not in news:
                yield _change("removed", where, f"{name} removed", True)
            else:
                for what, breaking in _tensor(info, news[key], is_input=side == "input"):
                    yield _change("changed", where, f"{name} {what}", breaking)
        for key in sorted(news.keys() - olds.keys() - set(renamed.values())):
            spec = typed_shape(news[key].dtype, saved_model.dims(news[key].tensor_shape))
            required = side == "input" and key not in new_defaults
            yield _change("added", where, f"{side} {printable(key)} added, {spec}", required)
    for key in sorted(wire.as_map(old.inputs).keys() & wire.as_map(new.inputs).keys()):
        defaults = old_defaults.get(key), new_defaults.get(key)
        if defaults[0] != defaults[1]:
            texts = ("none" if d is None else tensor_text(d) for d in defaults)
            what = f"default of {printable(key)} " + " -> ".join(texts)
            yield _change("changed", where, what, defaults[1] is None)


def _tensor(
    old: view.TensorInfo, new: view.TensorInfo, is_input: bool
) -> Iterator[tuple[str, bool]]:
    if old.dtype != new.dtype:
        yield f"retyped {dtypes.name(old.dtype)} -> {dtypes.name(new.dtype)}", True
    before, after = saved_model.dims(old.tensor_shape), saved_model.dims(new.tensor_shape)
    if before != after:
        # Callers survive if an input accepts more, or an output promises more.
        safe = _admits(after, before) if is_input else _admits(before, after)
        yield f"reshaped {shape_text(before)} -> {shape_text(after)}", not safe
    if old.WhichOneof("encoding") != new.WhichOneof("encoding"):
        yield f"retyped {_encoding(old)} -> {_encoding(new)}", True
    elif old.HasField("composite_tensor") and signatures.describe_tensor(
        old
    ) != signatures.describe_tensor(new):
        yield "retyped: its composite tensor has another spec", True


def _encoding(info: view.TensorInfo) -> str:
    return {"coo_sparse": "sparse", "composite_tensor": "composite"}.get(
        info.WhichOneof("encoding") or "", "dense"
    )


def _admits(wide: tuple[int, ...] | None, narrow: tuple[int, ...] | None) -> bool:
    if wide is None or narrow is None:
        return wide is None
    return len(wide) == len(narrow) and all(
        w < 0 or w == n for w, n in zip(wide, narrow, strict=True)
    )
