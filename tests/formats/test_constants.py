"""Cutting large constants out of a graph changes no byte of any hash."""

import random

import pytest

import tf_fingerprint_ext as tfe
from tests.scheme import building, golden_models
from tests.scheme.test_frozen import EXPORTED, GOLDEN, computed
from tests.support import RELEASE, edited_graph
from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import large_constants, native_hashes, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view


@pytest.fixture
def every_constant_is_large(monkeypatch):
    monkeypatch.setattr(large_constants, "LARGE", 1)
    monkeypatch.setattr(native_hashes, "_LARGE_FILE", 0)


def entry(content):
    value = {"tensor": {"dtype": 1, "tensor_content": content}}
    return view.AttrEntry(key=b"value", value=value).SerializeToString()


def test_a_large_constant_is_cut_and_a_small_one_stays():
    graph = view.GraphDef(node=[{"attr": [entry(b"small"), entry(b"L" * 2**16)]}])
    graph.library.function.add().node_def.add(attr=[entry(b"M" * 2**17)])
    data, clipboard = graph.SerializeToString(), large_constants.Clipboard()
    lean = clipboard.cut(data, large_constants.GRAPH)
    assert len(lean) < 200 and b"small" in lean
    assert b"".join(clipboard.paste(lean, large_constants.GRAPH)) == data


def test_a_vocabulary_is_cut_as_one_constant():
    words = [b"w" * (i % 200) for i in range(3000)]
    data = view.AttrValue(tensor={"dtype": 7, "string_val": words}).SerializeToString()
    clipboard = large_constants.Clipboard()
    lean = clipboard.cut(data, large_constants.ATTR_VALUE)
    assert len(view.AttrValue.FromString(lean).tensor.string_val) == 1
    assert b"".join(clipboard.paste(lean, large_constants.ATTR_VALUE)) == data


def test_the_released_ids_hold_with_every_constant_cut(every_constant_is_large, tmp_path):
    for number, (name, case) in enumerate(golden_models.cases().items()):
        (tmp_path / str(number)).mkdir()
        assert computed(building.write(case, tmp_path / str(number))) == GOLDEN[name], name
    for name, expected in EXPORTED.items():
        assert computed(RELEASE / "exports" / name) == expected, name


def test_each_end_of_a_large_constant_counts(model):
    found = set()
    for content in (b"a" * 2**17, b"b" + b"a" * (2**17 - 1), b"a" * (2**17 - 1) + b"b"):
        with edited_graph(model) as meta:
            for function in meta.graph_def.library.function:
                function.node_def[0].attr.append(entry(content))
        found.add(tfe.compute_fingerprint(model).program)
    assert len(found) == 3


def test_odd_and_damaged_encodings_are_read_as_without_cutting(every_constant_is_large):
    def rewritten(data):
        try:
            return wire.parse(view.AttrEntry, data).SerializeToString()
        except MalformedError:
            return None

    rng, accepted = random.Random(0), 0
    padded = b"\x12\x86\x00\x12\x83\x00abc"
    in_a_group = b"\x1b" + entry(b"abc") + b"\x1c"
    strings = b"\x12\x13\x42\x11\x42\x01a\x42\x00\x42\x81\x00b\xc2\x00\x01c\x42\x02de"
    for _ in range(5000):
        data = bytearray(b"".join(rng.choices([entry(b"abcd"), padded, in_a_group, strings], k=2)))
        data[rng.randrange(len(data))] = rng.randrange(256)
        clipboard = large_constants.Clipboard()
        lean = rewritten(clipboard.cut(bytes(data), large_constants.ATTR_ENTRY))
        pasted = lean and b"".join(clipboard.paste(lean, large_constants.ATTR_ENTRY))
        assert pasted == rewritten(bytes(data)), bytes(data)
        accepted += lean is not None
    assert 500 < accepted < 4500
