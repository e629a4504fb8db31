"""Our table of TFLite's fields, against the code that LiteRT generates from its own schema."""

import inspect
import re

import pytest

from tf_fingerprint_ext.formats.tflite_schema import OPERATORS, SCHEMA, TENSOR_TYPES

theirs = pytest.importorskip("ai_edge_litert.schema_py_generated")
SOURCE = inspect.getsource(theirs)
ADD = re.compile(
    r"def (\w+?)Add([A-Z0-9]\w*)\(builder, \w+\):\n +builder\.Prepend(\w+)Slot\((\d+), .*, (\S+)\)"
)
ELEMENT_BYTES = {"bool": 1, "uint8": 1, "uint16": 2, "int64": 8}


def members(name):
    values = {v: k for k, v in vars(getattr(theirs, name)).items() if isinstance(v, int)}
    return [values[number] for number in sorted(values)]


@pytest.fixture(scope="module")
def fields():
    found = {}
    for table, name, kind, slot, default in ADD.findall(SOURCE):
        found.setdefault(table, {})[int(slot)] = name, kind, default
    return found


def test_each_field_has_its_slot_type_and_default(fields):
    compared = 0
    for table, slots in SCHEMA.tables.items():
        assert hasattr(theirs, table)
        # A later LiteRT may have more fields. It generates nothing for one that is deprecated.
        for number, (name, kind, default) in fields.get(table, {}).items():
            if number >= len(slots):
                continue
            slot = slots[number]
            assert slot.name.replace("_", "").lower() == name.replace("_", "").lower(), table
            if slot.default is None:
                assert kind == "UOffsetTRelative", (table, slot)
                if slot.type == "bytes" or slot.type.startswith("["):
                    size = 1 if slot.type == "bytes" else ELEMENT_BYTES.get(slot.type[1:-1], 4)
                    start = f"def {table}Start{name}Vector(builder, numElems):\n"
                    assert f"{start}    return builder.StartVector({size}," in SOURCE, (table, slot)
            else:
                assert (slot.type, slot.default) == (kind.lower(), float(default)), (table, slot)
            compared += 1
    assert compared > 300


def test_unions_operators_and_types_have_their_numbers():
    for union, ours in SCHEMA.unions.items():
        assert members(union)[: len(ours) + 1] == ["NONE", *ours]
    assert members("BuiltinOperator")[: len(OPERATORS)] == list(OPERATORS)
    for name, (_, bits) in zip(members("TensorType"), TENSOR_TYPES, strict=False):
        stated = re.search("[0-9]+", name)
        assert bits == (int(stated[0]) if stated else 8 if name == "BOOL" else 0), name
