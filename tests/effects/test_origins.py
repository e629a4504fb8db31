"""Graphs that were edited to pass a path of their own for the one that a loader feeds."""

import shutil

import pytest
from tensorflow.core.protobuf import saved_model_pb2

from tests.graphs import STRING, add, call, function, served, text, write
from tests.support import RELEASE, edited_graph
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model

READ, WRITE = "file-read", "file-write"


def effects(path):
    return {(effect.kind, effect.op) for effect in read_model(locate(path)).effects()}


def find(meta, op):
    """The first function that has the op, and that node."""
    return next((f, n) for f in meta.graph_def.library.function for n in f.node_def if n.op == op)


def top(meta, tensor):
    return next(node for node in meta.graph_def.node if node.name == tensor.partition(":")[0])


def own_path(meta, op, index, name="own"):
    body, node = find(meta, op)
    text(body.node_def, name or node.input[index], b"/elsewhere")
    node.input[index] = f"{name or node.input[index]}:output:0"


def restores_from_elsewhere(meta):
    own_path(meta, "RestoreV2", 0)


def saves_elsewhere(meta):
    own_path(meta, "MergeV2Checkpoints", 1)


def a_node_has_the_name_of_the_argument(meta):
    own_path(meta, "RestoreV2", 0, name=None)


def the_suffix_of_a_shard_leads_out(meta):
    body, _ = find(meta, "SaveV2")
    for node in body.node_def:
        if node.op == "Const" and node.attr["value"].tensor.string_val == [b"_temp/part"]:
            node.attr["value"].tensor.string_val[0] = b"/../../other"


def the_restore_op_saves(meta):
    save = meta.saver_def.save_tensor_name.partition(":")[0]
    top(meta, meta.saver_def.restore_op_name).input.append(f"^{save}")


def a_signature_restores(meta):
    signature = meta.signature_def["serving_default"]
    signature.inputs["path"].name = meta.saver_def.filename_tensor_name
    signature.outputs["done"].name = meta.saver_def.restore_op_name + ":0"


def a_signature_feeds_the_asset(meta):
    meta.signature_def["serving_default"].inputs["p"].name = meta.asset_file_def[0].tensor_info.name


def the_asset_is_not_fed(meta):
    text(meta.graph_def.node, "unused", b"")
    meta.asset_file_def[0].tensor_info.name = "unused:0"


def a_second_node_assigns_the_asset_variable(meta):
    assign = next(node for node in meta.graph_def.node if node.op == "AssignVariableOp")
    name = top(meta, assign.input[0]).attr["shared_name"].s
    add(meta.graph_def.node, name.decode() + "_alias", "VarHandleOp", shared_name=name)


def nothing_assigns_the_asset_variable(meta):
    assign = next(node for node in meta.graph_def.node if node.op == "AssignVariableOp")
    assign.op = "NoOp"
    del assign.input[:]


def a_default_saver_restores_the_asset_variable(meta):
    meta.ClearField("saver_def")
    meta.collection_def["variables"].bytes_list.value.append(b"\n\x08Variable")


def python_captures_a_constant_for_the_asset(meta):
    objects = meta.object_graph_def
    kinds = [obj.WhichOneof("kind") for obj in objects.nodes]
    for trace in objects.concrete_functions.values():
        bound = trace.bound_inputs
        bound[:] = [kinds.index("constant") if kinds[i] == "asset" else i for i in bound]


def the_reader_is_handed_to_another_function(meta):
    reader, _ = find(meta, "InitializeTableFromTextFileV2")
    name = reader.signature.name
    node = next(n for n in meta.graph_def.node if "f" in n.attr and n.attr["f"].func.name == name)
    function(meta, "outer")
    node.attr["f"].func.name = "outer"
    node.attr["f"].func.attr["inner"].func.name = name


TABLE = {(READ, "InitializeTableFromTextFileV2")}
SAVER = {(WRITE, "SaveV2"), (READ, "MergeV2Checkpoints"), (WRITE, "MergeV2Checkpoints")}
EDITS = {
    restores_from_elsewhere: {(READ, "RestoreV2")},
    saves_elsewhere: SAVER - {(WRITE, "SaveV2")},
    a_node_has_the_name_of_the_argument: {(READ, "RestoreV2")},
    the_suffix_of_a_shard_leads_out: SAVER,
    the_restore_op_saves: SAVER,
    a_signature_restores: {(READ, "RestoreV2"), *SAVER},
    a_signature_feeds_the_asset: TABLE,
    the_asset_is_not_fed: TABLE,
    a_second_node_assigns_the_asset_variable: TABLE,
    nothing_assigns_the_asset_variable: TABLE,
    a_default_saver_restores_the_asset_variable: {(READ, "RestoreV2"), *SAVER, *TABLE},
    python_captures_a_constant_for_the_asset: TABLE,
    the_reader_is_handed_to_another_function: TABLE,
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_found(edit, tmp_path):
    model = shutil.copytree(RELEASE / "models/lookup", tmp_path / "model")
    assert effects(model) == set()
    with edited_graph(model, saved_model_pb2.SavedModel) as meta:
        edit(meta)
    assert effects(model) == EDITS[edit]


def test_an_unknown_op_is_found_in_a_branch(tmp_path):
    meta = served(("y", "If", ["x", "x"], {"then_branch": call("a"), "else_branch": call("b")}))
    function(meta, "a")
    function(meta, "b", "Mystery")
    assert effects(write(meta, tmp_path)) == {("unknown-op", "Mystery")}


def test_a_function_does_not_hide_the_op_of_its_name(tmp_path):
    meta = served(("y", "WriteFile", ["x", "x"], {}))
    function(meta, "WriteFile")
    assert effects(write(meta, tmp_path)) == {(WRITE, "WriteFile")}


def test_a_function_with_a_harmless_name_is_looked_into(tmp_path):
    meta = served(("y", "Relu", ["x"], {}))
    function(meta, "Relu", "ReadFile")
    assert effects(write(meta, tmp_path)) == {(READ, "ReadFile")}


@pytest.mark.parametrize(("name", "kind"), [("WriteFile", WRITE), ("elsewhere", "unknown-op")])
def test_a_call_of_what_the_library_lacks(name, kind, tmp_path):
    meta = served(("y", "PartitionedCall", ["x"], {"f": call(name)}))
    assert effects(write(meta, tmp_path)) == {(kind, name)}


def test_a_graph_in_a_string_may_do_anything(tmp_path):
    meta = served(("y", "DatasetFromGraph", ["x"], {}))
    kinds = {kind for kind, _ in effects(write(meta, tmp_path))}
    assert kinds == {READ, WRITE, "python", "network", "unknown-op"}


def test_a_stream_that_the_caller_chooses_may_be_a_file(tmp_path):
    meta = served(("y", "f", ["x"], {"stream": b"file:///elsewhere"}))
    function(meta, "f", "PrintV2").node_def[0].attr["output_stream"].placeholder = "stream"
    assert effects(write(meta, tmp_path)) == {(WRITE, "PrintV2")}


def test_a_long_way_to_the_asset_needs_no_recursion(tmp_path):
    meta = served(("y", "Neg", ["x"], {}))
    add(meta.graph_def.node, "n0", "Placeholder").attr["dtype"].type = STRING
    for i in range(1, 3000):
        add(meta.graph_def.node, f"n{i}", "Identity", f"n{i - 1}")
    add(meta.graph_def.node, "read", "ReadFile", "n2999")
    meta.collection_def["saved_model_main_op"].node_list.value.append("read")
    assert effects(write(meta, tmp_path)) == {(READ, "ReadFile")}
    meta.asset_file_def.add(filename="a.txt").tensor_info.name = "n0:0"
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets/a.txt").write_text("a")
    assert effects(write(meta, tmp_path)) == set()
