"""The `signatures` part: what callers must know, without the tensors behind it."""

from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.encoding import Value


class Structures:
    """Sorts dicts and drops the display names of specs. Most values recur, so they are cached."""

    def __init__(self) -> None:
        self._cache: dict[bytes, bytes] = {}

    def canonical(self, value: view.StructuredValue) -> bytes:
        raw = value.SerializeToString()
        if raw not in self._cache:
            result = wire.copy(value)
            _normalize(result)
            self._cache[raw] = result.SerializeToString()
        return self._cache[raw]


def _normalize(value: view.StructuredValue) -> None:
    kind = value.WhichOneof("kind")
    if kind in ("tensor_spec_value", "bounded_tensor_spec_value"):
        getattr(value, kind).ClearField("name")
    elif kind == "type_spec_value":
        _normalize(value.type_spec_value.type_state)
    elif kind in ("list_value", "tuple_value"):
        for item in getattr(value, kind).values:
            _normalize(item)
    elif kind == "named_tuple_value":
        for pair in value.named_tuple_value.values:
            _normalize(pair.value)
    elif kind == "dict_value":
        fields = value.dict_value.fields
        entries = [
            view.ValueEntry(key=key, value=item) for key, item in wire.as_map(fields).items()
        ]
        for entry in entries:
            _normalize(entry.value)
        del fields[:]
        fields.extend(entries)


def callable_signatures(meta: view.MetaGraphDef) -> dict[bytes, view.SignatureDef]:
    signatures = wire.as_map(meta.signature_def)
    signatures.pop(saved_model.INIT_SIGNATURE, None)
    return signatures


def describe_signatures(meta: view.MetaGraphDef) -> Value:
    described = [(key, describe_signature(s)) for key, s in callable_signatures(meta).items()]
    return [saved_model.tags(meta), described]


def describe_signature(signature: view.SignatureDef) -> Value:
    return [
        [(key, describe_tensor(info)) for key, info in wire.as_map(signature.inputs).items()],
        [(key, describe_tensor(info)) for key, info in wire.as_map(signature.outputs).items()],
        [(key, t.SerializeToString()) for key, t in wire.as_map(signature.defaults).items()],
        wire.rest(signature, "inputs", "outputs", "defaults"),
    ]


def describe_tensor(info: view.TensorInfo) -> Value:
    encoding: Value = [b"dense"]
    if info.HasField("coo_sparse"):
        encoding = [b"sparse", wire.unknown(info.coo_sparse)]
    elif info.HasField("composite_tensor"):
        composite = info.composite_tensor
        spec = Structures().canonical(view.StructuredValue(type_spec_value=composite.type_spec))
        parts = [describe_tensor(part) for part in composite.components]
        encoding = [b"composite", spec, parts, wire.unknown(composite)]
    return [encoding, wire.rest(info, "name", "coo_sparse", "composite_tensor")]
