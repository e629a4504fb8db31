"""docs/format.md is right: its lists are the library's, and its example gives the library's ID."""

import ast
import re
import struct

import pytest
from blake3 import blake3

import tf_fingerprint_ext as tfe
from tests.scheme import building, tables
from tests.scheme.building import FLOAT, STRING, call, entries, node, references
from tests.support import ROOT
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import keras_classes, pin, rules

PAGE = ROOT / "docs/format.md"
STEP = re.compile(r"^(\w+) = ([HB]\(.*?\))\n +# ([0-9a-f]{64})$", re.DOTALL | re.MULTILINE)
RESOURCE = 20


def bencode(value):
    if isinstance(value, str):
        value = value.encode("latin-1")
    if isinstance(value, bytes):
        return b"%d:%b" % (len(value), value)
    return b"i%de" % value if isinstance(value, int) else b"l%be" % b"".join(map(bencode, value))


def digest_bytes(context, data):
    data = data.encode("latin-1") if isinstance(data, str) else data
    return blake3(data, derive_key_context=f"tf_fingerprint_ext 1 {context}").digest()


def evaluate(expression, known):
    notation = {
        "B": digest_bytes,
        "H": lambda context, *fields: digest_bytes(context, bencode(fields)),
        "bencode": bencode,
    }
    match expression:
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return notation[name](*(evaluate(argument, known) for argument in arguments))
        case ast.List(elts=items):
            return [evaluate(item, known) for item in items]
        case ast.Name(id=name):
            return known[name]
    return expression.value


def example():
    body = node("read", "ReadVariableOp", "h"), node("product", "Mul", "a", "read:value:0")
    scale = building.function("scale", *body, arguments=("a", "h"))
    scale.signature.input_arg[1].type = RESOURCE
    objects = [
        {"user_object": {"identifier": b"module"}, "children": references(w=1, f=2)},
        {"variable": {"dtype": FLOAT, "shape": building.shape(2)}},
        {"function": {"concrete_functions": [b"scale"]}},
    ]
    traces = entries(scale={"bound_inputs": [1]})
    meta = building.graph(
        node("v", "VarHandleOp", shared_name=b"v"),
        node("y", "StatefulPartitionedCall", "x", "v", f=call("scale")),
        functions=[scale],
        object_graph_def={"nodes": objects, "concrete_functions": traces},
    )
    meta.graph_def.versions.producer = 2000
    value = {"name": b"VALUE", "checkpoint_key": b"w"}
    stored = view.TrackableObjectGraph(
        nodes=[{"children": references(w=1)}, {"attributes": [value]}]
    )
    tensors = {
        "w": (FLOAT, (2,), struct.pack("<2f", 1, 2)),
        building.OBJECT_GRAPH: (STRING, (), building.stored_strings(stored.SerializeToString())),
    }
    files = {"assets/words.txt": b"cat", "assets.extra/warmup": b"hi"}
    return building.model(meta, **building.checkpoint(tensors), **files)


@pytest.fixture(scope="module")
def page():
    return PAGE.read_text(encoding="utf-8")


def test_each_step_of_the_example_gives_the_digest_that_is_shown(page):
    known = {}
    for name, formula, shown in STEP.findall(page):
        known[name] = evaluate(ast.parse(formula, mode="eval").body, known)
        assert known[name].hex() == shown, name
    assert len(known) == 26
    assert known["product"] == digest_bytes("label", b"l3:Mulle0:e")


def test_the_library_computes_what_the_example_does(page, tmp_path):
    shown = {name: digest for name, _, digest in STEP.findall(page)}
    found = tfe.compute_fingerprint(building.write(example(), tmp_path))
    for part in ("program", "signatures", "objects", "weights", "assets"):
        assert getattr(found, part) == shown[part], part
    assert found.pin == f"fp1:{shown['id']}+{shown['after_plus']}"


def test_the_lists_are_whole(page):
    blocks = [block.split() for block in re.findall(r"```text\n(.*?)```", page, re.DOTALL)]
    assert tables.RESOURCE_OPS in blocks
    assert tables.VARIABLE_COLLECTIONS in blocks
    assert tables.KERNEL_STATE_OPS + tables.STRING_HANDLE_OPS in blocks


def test_every_name_and_pattern_of_the_rules_is_spelled_out(page):
    names = [
        *tables.DROPPED_ATTRIBUTES,
        *tables.NUMBERED_ATTRIBUTES,
        *tables.PRESENCE_ATTRIBUTES,
        *tables.SEED_ATTRIBUTES,
        *tables.SELF_NAMING_OPS,
        *tables.BACK_EDGE_OPS,
        *tables.INITIALIZER_COLLECTIONS,
        *tables.INIT_COLLECTIONS,
        *pin.PINNED_FILES,
        *pin.PINNED_FOLDERS,
        tables.ANONYMOUS_RESOURCE.decode(),
    ]
    assert [name for name in names if f"`{name}`" not in page] == []
    patterns = [
        rules.GENERATED_GRADIENT.pattern.decode(),
        rules.GENERATED_DATASET_NAME.pattern.decode(),
        layout._CLUTTER.pattern.removeprefix("(^|/)(").removesuffix(")$"),
        layout._SHARD.pattern,
        layout._PLACEHOLDER.pattern,
    ]
    assert [pattern for pattern in patterns if f"{pattern}\n" not in page] == []


def test_the_lists_of_keras_classes():
    section = (ROOT / "docs/format-kinds.md").read_text().partition("## The lists of classes")[2]
    blocks = [set(block.split()) for block in re.findall(r"```text(.*?)```", section, re.DOTALL)]
    assert blocks == [keras_classes.MATCH_PATHS, keras_classes._ALIASES, keras_classes.LISTED]
