"""Each exception to "hash everything": what it lets pass, and where it stops."""

import shutil

import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import tf_fingerprint_ext as tfe
from tests import graphs, modules
from tests.graphs import call, program, served
from tests.scheme import tables
from tests.support import INDEX, RELEASE, SHARD, cli, edited_graph, flip
from tf_fingerprint_ext.formats.bundle import read_bundle


def with_attributes(**attributes):
    return served(("y", "Op", ["x"], attributes))


def two(op, first, second, names="ab"):
    a, b = names
    return served((a, op, [], first), (b, op, [], second), ("y", "Sub", [a, b], {}))


def calling(*names):
    calls = [(f"c{i}", "PartitionedCall", ["x"], {"f": call(name)}) for i, name in enumerate(names)]
    return served(*calls, ("y", "AddN", [c[0] for c in calls], {}))


@pytest.mark.parametrize("key", tables.DROPPED_ATTRIBUTES)
def test_dropped_attributes(key):
    assert program(with_attributes(**{key: b"a"})) == program(with_attributes())


@pytest.mark.parametrize("key", tables.NUMBERED_ATTRIBUTES)
def test_numbered_attributes_matter_by_equality_alone(key):
    def named(a, b):
        return program(two("Op", {key: a}, {key: b}))

    assert named(b"p", b"q") == named(b"s_7", b"r") != named(b"p", b"p") == named(b"z", b"z")


@pytest.mark.parametrize("key", tables.PRESENCE_ATTRIBUTES)
def test_presence_attributes(key):
    first, second = (program(with_attributes(**{key: name})) for name in (b"f_1", b"f_2"))
    assert first == second != program(with_attributes())


def test_devices_debug_info_and_versions_do_not_matter():
    meta = with_attributes()
    meta.graph_def.node[1].device = "/GPU:0"
    meta.graph_def.node[1].experimental_debug_info.original_node_names.append("old")
    meta.graph_def.versions.producer = 1234
    meta.meta_info_def.tensorflow_version = "9.9"
    assert program(meta) == program(with_attributes())


@pytest.mark.parametrize("op", ["VariableV2", "MutableHashTableV2", "Custom"])
def test_an_empty_shared_name_is_the_nodes_name(op):
    def graph(shared_name):
        meta = two(op, {}, {"shared_name": shared_name})
        meta.meta_info_def.stripped_op_list.op.add(name="Custom").attr.add(name="shared_name")
        return program(meta)

    assert graph(b"a") != graph(b"c") == graph(b"d")


def test_the_anonymous_name_shares_nothing():
    def both(name):
        return program(two("VarHandleOp", {"shared_name": name}, {"shared_name": name}))

    assert both(tables.ANONYMOUS_RESOURCE) != both(b"v")


def test_a_resource_is_shared_across_functions():
    def graph(second):
        meta = calling("f", "g")
        graphs.function(meta, "f", "Table", shared_name=b"t")
        graphs.function(meta, "g", "Table", shared_name=second)
        return program(meta)

    assert graph(b"t") != graph(b"u") == graph(b"v")


@pytest.mark.parametrize(("seed", "twins_differ"), [(0, False), (5, True)])
def test_twin_functions_differ_only_if_they_have_state(seed, twins_differ):
    def graph(*names):
        meta = calling(*names)
        graphs.function(meta, "draw", "RandomUniform", seed2=seed)
        for name in "fg":
            graphs.function(meta, name, "PartitionedCall", f=call("draw"))
        return program(meta)

    assert (graph("f", "f") != graph("f", "g")) == twins_differ


def test_a_function_called_as_an_op():
    def graph(name, output, op):
        meta = calling("outer")
        graphs.function(meta, "outer", name).ret["out"] = f"body:{output}:0"
        inner = graphs.function(meta, name, op)
        inner.signature.output_arg[0].name = output
        inner.ret[output] = inner.ret.pop("out")
        return program(meta)

    assert graph("f", "p", "Sin") == graph("g", "q", "Sin") != graph("f", "p", "Cos")


def test_gradients():
    def graph(op_type, body=None):
        meta = with_attributes(_gradient_op_type=op_type)
        if body:
            graphs.function(meta, "grad", body)
            meta.graph_def.library.registered_gradients.add(
                gradient_func="grad", registered_op_type=op_type
            )
        return program(meta)

    assert (
        graph(b"CustomGradient-1", "Sin")
        == graph(b"CustomGradient-22", "Sin")
        != graph(b"CustomGradient-1", "Cos")
    )
    assert graph(b"PartitionedCall-1") == graph(b"PartitionedCall-22")
    assert graph(b"Guided1") != graph(b"Guided2")


def test_a_tf1_gradient_that_calls_its_function():
    def graph(op):
        meta = calling("f")
        graphs.function(meta, "f")
        graphs.function(meta, "grad", op, f=call("f"))
        meta.graph_def.library.gradient.add(function_name="f", gradient_func="grad")
        return program(meta)

    assert graph("Sin") != graph("Cos")


def test_recursive_functions():
    def graph(f, g, op):
        meta = calling(f)
        graphs.function(meta, f, "If", f=call(g))
        graphs.function(meta, g, op, f=call(f))
        return program(meta)

    assert graph("a", "b", "Sin") == graph("z", "y", "Sin") != graph("a", "b", "Cos")


@pytest.mark.parametrize(
    ("reader", "matters"),
    [
        (None, False),
        (("Assert", "a", "s:output:0"), False),
        (("Assert", "s:output:0"), True),
        (("PrintV2", "s:output:0"), True),
    ],
)
def test_a_string_matters_if_more_than_an_assert_reads_it(reader, matters):
    def graph(value):
        meta = calling("f")
        nodes = graphs.function(meta, "f").node_def
        graphs.text(nodes, "s", value)
        if reader:
            graphs.add(nodes, "reader", *reader)
        return program(meta)

    assert (graph(b"dense_1") != graph(b"dense_2")) == matters


@pytest.mark.parametrize(("reader", "matters"), [("init", False), ("y", True)])
def test_an_assets_path_matters_only_if_a_signature_reads_it(reader, matters):
    def graph(path, filename="vocab.txt"):
        meta = served(("init", "InitializeTable", [], {}), ("y", "Op", ["x"], {}))
        graphs.text(meta.graph_def.node, "path", path)
        next(node for node in meta.graph_def.node if node.name == reader).input.append("path")
        meta.collection_def["legacy_init_op"].node_list.value.append("init")
        meta.asset_file_def.add(filename=filename).tensor_info.name = "path:0"
        return program(meta)

    assert (graph(b"/a/vocab.txt") != graph(b"/b/vocab.txt")) == matters
    assert graph(b"/a/vocab.txt") != graph(b"/a/vocab.txt", "other.txt")


def test_unreached_nodes_and_names_matter_only_without_a_signature():
    def graph(name, op, signature):
        meta = served((name, op, ["x"], {}), ("y", "Neg", ["x"], {}))
        if not signature:
            meta.ClearField("signature_def")
        return program(meta)

    variants = [("a", "Sin"), ("b", "Sin"), ("a", "Cos")]
    assert len({graph(*variant, signature=True) for variant in variants}) == 1
    assert len({graph(*variant, signature=False) for variant in variants}) == 3


@pytest.mark.parametrize(
    "place",
    [
        lambda meta: meta,
        lambda meta: meta.graph_def,
        lambda meta: meta.graph_def.library.function[0],
        lambda meta: meta.graph_def.library.function[0].signature.input_arg[0],
        lambda meta: meta.signature_def["serving_default"].inputs["x"],
        lambda meta: meta.object_graph_def.nodes[1],
        lambda meta: meta.object_graph_def.nodes[1].variable,
    ],
)
def test_unknown_fields_matter(place):
    meta = graphs.read(RELEASE / "models/affine")
    meta.graph_def.library.function.sort(key=lambda f: "lambda" not in f.signature.name)
    before = tfe.fingerprint_meta_graph(meta)
    place(meta).MergeFromString(b"\xf8\x07\x01")
    assert tfe.fingerprint_meta_graph(meta) != before


def test_the_seed_of_a_keras_model_is_no_weight_until_something_reads_it(tmp_path):
    model = shutil.copytree(RELEASE / "models/keras3_dropout", tmp_path / "model")
    bundle = read_bundle((model / INDEX).read_bytes())
    (seed,) = [tensor for tensor in bundle.tensors.values() if tensor.dtype == 9]

    def seed_matters():
        before = tfe.compute_fingerprint(model)
        flip(model / SHARD, seed.pieces[0].offset)
        return tfe.compute_fingerprint(model) != before

    assert not seed_matters()
    assert "note" not in cli("show", model).out
    assert not tfe.verify(model).ok
    with edited_graph(model, saved_model_pb2.SavedModel) as meta:
        handle = next(
            n.name for n in meta.graph_def.node if n.name.endswith("seed_generator_state")
        )
        graphs.add(meta.graph_def.node, "peek", "ReadVariableOp", handle)
        meta.signature_def["serve"].outputs["seed"].name = "peek:0"
    assert seed_matters()
    assert "seed_generator_state" in cli("show", model).out


@pytest.mark.parametrize("op", tables.SELF_NAMING_OPS)
def test_an_op_that_returns_its_own_name(op):
    first, second = (program(served((name, op, ["x"], {}))) for name in "ab")
    assert first != second


def test_a_signature_that_names_an_op_returns_nothing():
    meta = with_attributes()
    meta.signature_def["serving_default"].outputs["y"].name = "y"
    assert program(meta) != program(with_attributes())


def test_only_a_generated_dataset_name_loses_its_counter():
    def named(name):
        return program(with_attributes(metadata=b"\n%c%b" % (len(name), name)))

    assert named(b"RangeDataset:1") == named(b"RangeDataset:40") != named(b"MapDataset:1")
    assert named(b"rows:1") != named(b"rows:2")


def test_the_order_of_a_dict_matters(tmp_path):
    for keys in ("ab", "ba"):
        module = tf.Module()
        module.steps = {key: tf.function(tf.sin, input_signature=[modules.X]) for key in keys}
        tfe.save(module, tmp_path / keys)
    orders = ["".join(tfe.load(tmp_path / keys).steps) for keys in ("ab", "ba")]
    assert bool(tfe.diff(tmp_path / "ab", tmp_path / "ba")) == (orders[0] != orders[1])


def test_the_checkpoints_object_graph_is_a_weight_if_the_restore_op_uses_it(other):
    before = tfe.compute_fingerprint(other).weights
    with edited_graph(other, saved_model_pb2.SavedModel) as meta:
        restore = next(f for f in meta.graph_def.library.function if "restore" in f.signature.name)
        graphs.add(restore.node_def, "peek", "PrintV2", "RestoreV2:tensors:2")
    assert tfe.compute_fingerprint(other).weights != before


def test_function_aliases_matter(tmp_path):
    def saved(alias):
        module = modules.affine()
        options = tf.saved_model.SaveOptions(function_aliases={alias: module.f})
        return tfe.save(module, tmp_path / alias, options=options)

    assert saved("tpu") == saved("tpu") != saved("cpu")
