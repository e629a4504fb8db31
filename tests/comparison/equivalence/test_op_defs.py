"""The defaults and outputs that a proof relies on, against the installed TensorFlow's."""

import pytest

from tests.registry import default_texts, followed_ops, output_names
from tf_fingerprint_ext.comparison.equivalence import steps
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

REMEDY = "Run `python -m tests.registry` with the newest TensorFlow."


def test_the_tables_agree_with_the_registry():
    for name, op in followed_ops().items():
        texts = default_texts(op)
        for key in (attribute.name for attribute in op.attr):
            listed = steps.defaults().get((name.encode(), key.encode()))
            assert key not in texts or listed == texts[key], (name, key, REMEDY)
        outputs = [output.encode() for output in output_names(op)]
        listed = steps.outputs().get(name.encode())
        assert listed == (outputs if len(outputs) > 1 else None), (name, REMEDY)


@pytest.mark.parametrize(
    ("op", "key", "value", "expected"),
    [
        (b"MatMul", b"transpose_a", {"b": False}, True),
        (b"MatMul", b"transpose_a", {"b": True}, False),
        (b"Conv2D", b"data_format", {"s": b"NHWC"}, True),
        (b"Conv2D", b"dilations", {"list": {"i": [1, 1, 1, 1]}}, True),
        (b"Conv2D", b"dilations", {"list": {"i": [1, 2, 2, 1]}}, False),
        (b"LeakyRelu", b"alpha", {"f": 0x3E4CCCCD}, True),
        (b"LeakyRelu", b"alpha", {"f": 0}, False),
        (b"Relu", b"alpha", {"f": 0x3E4CCCCD}, False),
    ],
)
def test_defaults(op, key, value, expected):
    assert steps.is_default(op, key, view.AttrValue(**value)) == expected


@pytest.mark.parametrize(
    ("op", "port", "expected"),
    [
        (b"Split", b"output:2", 2),
        (b"TopKV2", b"indices:0", 1),
        (b"TopKV2", b"indices:1", None),
        (b"TopKV2", b"other:0", None),
        (b"ParseExample", b"sparse_values:1", 3),
        (b"ParseExample", b"dense_values:0", 6),
    ],
)
def test_output_numbers(op, port, expected):
    attributes = {
        b"Nsparse": view.AttrValue(i=2),
        b"sparse_types": view.AttrValue(list={"type": [1, 1]}),
        b"Tdense": view.AttrValue(list={"type": [1]}),
    }
    assert steps.output_number(op, port, attributes) == expected
