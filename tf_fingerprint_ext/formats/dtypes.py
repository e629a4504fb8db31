"""TensorFlow's `DataType` numbers."""

STRING = 7
RESOURCE = 20
VARIANT = 21

# Number: name, and bytes for each element where that is fixed.
_DTYPES = {
    1: ("float32", 4),
    2: ("float64", 8),
    3: ("int32", 4),
    4: ("uint8", 1),
    5: ("int16", 2),
    6: ("int8", 1),
    STRING: ("string", None),
    8: ("complex64", 8),
    9: ("int64", 8),
    10: ("bool", 1),
    11: ("qint8", 1),
    12: ("quint8", 1),
    13: ("qint32", 4),
    14: ("bfloat16", 2),
    15: ("qint16", 2),
    16: ("quint16", 2),
    17: ("uint16", 2),
    18: ("complex128", 16),
    19: ("float16", 2),
    RESOURCE: ("resource", None),
    VARIANT: ("variant", None),
    22: ("uint32", 4),
    23: ("uint64", 8),
    24: ("float8_e5m2", 1),
    25: ("float8_e4m3fn", 1),
    26: ("float8_e4m3fnuz", 1),
    27: ("float8_e4m3b11fnuz", 1),
    28: ("float8_e5m2fnuz", 1),
    29: ("int4", 1),
    30: ("uint4", 1),
    31: ("int2", 1),
    32: ("uint2", 1),
    33: ("float4_e2m1fn", 1),
}


def name(dtype: int) -> str:
    return _DTYPES[dtype][0] if dtype in _DTYPES else f"dtype {dtype}"


def item_size(dtype: int) -> int | None:
    return _DTYPES[dtype][1] if dtype in _DTYPES else None


def is_integer(dtype: int) -> bool:
    return name(dtype).startswith(("int", "uint"))
