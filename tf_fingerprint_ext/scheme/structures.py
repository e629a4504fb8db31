"""The canonical form of the Python values in function specs and type specs."""

from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view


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
