"""Pairs of exports, each aimed at one thing that a proof must or must not see."""

import dataclasses
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import tf_fingerprint_ext as tfe
from tests.pairs.kit import WORDS, X, module, serve, table, v1_export
from tests.support import edited_graph, python
from tests.zoo import graphs, save_again
from tests.zoo.modules import traced

v1 = tf.compat.v1
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def compare(tmp_path):
    """Exports both sides. Their IDs differ, so that the graphs have to be followed."""

    def run(export, **options):
        old, new = tmp_path / "old", tmp_path / "new"
        if not old.exists():
            export(0, str(old))
            export(1, str(new))
        assert tfe.compute_fingerprint(old).id != tfe.compute_fingerprint(new).id
        return tfe.equivalent(old, new, **options)

    return run


def verdicts(result):
    return {proof.key: proof.proved for proof in result.signatures}


def reason(result):
    (proof,) = result.signatures
    assert not proof.proved
    return proof.reason


def save(m, path, **functions):
    tf.saved_model.save(m, path, signatures={key: traced(f) for key, f in functions.items()})


def test_attributes_in_another_order_and_under_other_names(compare):
    def export(side, path):
        m, values = module(), [tf.Variable(2.0), tf.Variable(3.0)]
        m.weights = values[::-1] if side else values
        serve(m, lambda x: x * values[0] + values[1], path)

    assert compare(export)


def test_an_archive_whose_variables_are_stored_in_another_order(compare, keras3):
    x = keras3.Input((2,), name="x")
    model = keras3.Model(x, keras3.layers.Dense(2)(keras3.layers.Dense(2)(x)))

    def export(side, path):
        archive = tf.Module()
        archive._all_variables = [v.value for v in model.variables][:: -1 if side else 1]
        serve(archive, lambda x: model(x), path)

    assert compare(export)


@pytest.mark.parametrize(
    "value",
    [
        np.float16([1.5, -2]),
        np.float64(0.1),
        np.int8([-1, -1, -1]),
        np.uint64(2**63 + 1),
        np.complex64(1 - 2j),
        np.array(True),
        np.zeros((0, 2), "float32"),
        np.array([b"ab", b"", b"c" * 200], object),
    ],
    ids=lambda value: value.dtype.name,
)
def test_a_variable_equals_the_constant_with_its_value(compare, value):
    def export(side, path):
        m = module() if side else module(w=value)
        serve(m, lambda x: tf.constant(value) if side else m.w.read_value(), path)

    assert compare(export)


def test_a_constant_that_repeats_a_value_equals_one_that_lists_it(compare):
    def export(side, path):
        m = module(w=np.full((300, 2), 7, "float32"))
        serve(m, lambda x: x + (tf.constant(7.0, shape=(300, 2)) if side else m.w), path)

    assert compare(export)


def test_zero_is_not_minus_zero(compare):
    result = compare(lambda side, path: serve(module(), lambda x: x / (0.0, -0.0)[side], path))
    assert "'truediv/y' in function" in reason(result)
    assert reason(result).endswith("has other values")


def test_each_signature_has_its_own_verdict(compare):
    def export(side, path):
        m = module(a=1.0, b=2.0 + side)
        save(m, path, a=lambda x: x * m.a, b=lambda x: x * m.b)

    result = compare(export)
    assert not result
    assert verdicts(result) == {"a": True, "b": False}
    assert result.signatures[1].reason.startswith("'b/.ATTRIBUTES/VARIABLE_VALUE', an input of Mul")
    assert verdicts(compare(export, signatures=["a"])) == {"a": True}
    assert compare(export, signatures="a")
    with pytest.raises(tfe.FingerprintError, match=r"no signature 'c'\. Choose from 'a', 'b'"):
        compare(export, signatures=["a", "c"])
    with pytest.raises(tfe.FingerprintError, match="is text, not bytes"):
        compare(export, signatures=b"a")


def test_a_new_signature_may_read_state_but_not_write_it(compare, tmp_path):
    def export(side, path, extra=lambda m, x: m.w.assign(5.0)):
        m = module(w=1.0, count=0.0)
        more = {"extra": lambda x: extra(m, x)} if side else {}
        save(m, path, scale=lambda x: x * m.w, count=lambda x: m.count.assign_add(1.0), **more)

    assert verdicts(compare(export)) == {"count": True, "scale": False}
    export(1, str(tmp_path / "new"), lambda m, x: m.count.assign(5.0))
    assert verdicts(compare(export)) == {"count": False, "scale": True}
    export(1, str(tmp_path / "new"), lambda m, x: m.count + m.w)
    assert compare(export)


def test_a_reader_is_proved_only_with_its_writers(compare):
    def export(side, path):
        m = module(w=1.0)
        save(m, path, read=lambda x: x * m.w, write=lambda x: m.w.assign_add(1.0 + side))

    result = compare(export, signatures="read")
    assert reason(result).startswith("the signature 'write' may change its state")


def test_state_keeps_its_identity_across_signatures(compare):
    def export(side, path):
        m = module(a=0.0, b=0.0)
        a, b = (lambda x: m.a.assign_add(1.0)), (lambda x: m.b.assign_add(2.0))
        save(m, path, a=a, b=b, read=lambda x: x + (m.a, m.b)[side])

    assert verdicts(compare(export)) == {"a": True, "b": True, "read": False}


def test_a_write_inside_a_branch_or_dataset_counts(compare):
    def export(side, path):
        m = module(a=1.0, b=1.0)

        def write(x):
            rows = tf.data.Dataset.range(2).map(lambda i: m.b.assign_add(1.0 + side))
            tf.cond(x[0, 0] > 0, lambda: m.a.assign_add(1.0 + side), lambda: 0.0)
            return rows.reduce(0.0, tf.add)

        save(m, path, a=lambda x: x * m.a, b=lambda x: x * m.b, write=write)

    assert verdicts(compare(export)) == {"a": False, "b": False, "write": False}


def test_an_effect_spoils_only_the_signature_that_has_it(compare):
    def export(side, path):
        m = module(w=2.0, unused=float(side))
        save(m, path, plain=lambda x: x * m.w, reads=lambda x: tf.io.read_file("/a/file"))

    result = compare(export)
    assert verdicts(result) == {"plain": True, "reads": False}
    assert result.signatures[1].reason.endswith("reaches outside the model")


def test_a_model_that_calls_python_is_not_even_equal_to_itself(tmp_path):
    serve(module(), lambda x: tf.py_function(np.sin, [x], tf.float32), str(tmp_path))
    assert "EagerPyFunc" in reason(tfe.equivalent(tmp_path, tmp_path))


@pytest.mark.parametrize(
    "check",
    [
        lambda x: tf.debugging.check_numerics(x, "x"),
        lambda x: (tf.debugging.assert_positive(x), x)[1],
        lambda x: (tf.print("x is", x), x)[1],
        lambda x: v1.Print(x, [x * 2]),
    ],
)
def test_debug_ops_count_unless_they_are_ignored(compare, check):
    def export(side, path):
        serve(module(), lambda x: tf.sin(check(x) if side else x), path)

    assert not compare(export)
    assert compare(export, ignore_debug=True)


def test_printing_to_a_file_is_never_ignored(compare):
    def f(x):
        tf.print(x, output_stream="file:///a/file")
        return x

    def export(side, path):
        serve(module(), f if side else lambda x: x, path)

    assert "only the new model runs PrintV2" in reason(compare(export, ignore_debug=True))


def test_a_pure_op_that_is_run_for_its_error_counts(compare):
    def export(side, path):
        def f(x):
            with tf.control_dependencies([tf.ensure_shape(x, [3, 2])] * side):
                return x + 1

        serve(module(), f, path)

    assert not compare(export)


def test_a_shape_that_a_callee_assumes_counts(compare):
    def export(side, path):
        spec = tf.TensorSpec([(None, 3)[side], 2])
        inner = tf.function(lambda x: tf.raw_ops.Shape(input=x)).get_concrete_function(spec)
        serve(module(), lambda x: inner(x), path)

    assert "assumed shape" in reason(compare(export))


def test_two_calls_that_may_share_a_random_stream_are_not_proved(compare):
    """Grappler gives a call its own copy of the function for as little as a control edge."""

    def export(side, path):
        options = {"experimental_attributes": {"_noinline": True}}
        draw = tf.function(lambda: tf.random.uniform([2], seed=1), **options)

        def f(x):
            first = draw()
            with tf.control_dependencies([tf.constant(1)] * side):
                return x + first - draw()

        serve(module(), f, path)

    assert reason(compare(export)).endswith("share a random stream with another call")


def edit_nodes(path, ops, change):
    with edited_graph(Path(path), saved_model_pb2.SavedModel) as meta:
        for function in meta.graph_def.library.function:
            for node in function.node_def:
                if node.op in ops:
                    change(node)


def test_a_branch_that_is_not_lowered_computes_its_unused_results(compare):
    def export(side, path):
        def f(x):
            return tf.cond(x[0, 0] > 0, lambda: (x, tf.gather(x, 9)), lambda: (-x, x[0]))[0]

        serve(module(), f, path)
        if side:
            edit_nodes(path, ["StatelessIf"], lambda n: n.attr.pop("_lower_using_switch_merge"))

    assert reason(compare(export)).startswith("only the new model runs unused result of 'cond'")


def test_the_options_of_a_call_that_is_not_inlined_count(tmp_path):
    inner = tf.function(tf.sin, experimental_attributes={"_noinline": True})
    serve(module(), lambda x: inner(x), tmp_path / "old")
    new = save_again(tmp_path / "old", tmp_path / "new")
    assert tfe.equivalent(tmp_path / "old", new)
    edit_nodes(new, ["PartitionedCall"], lambda n: setattr(n.attr["config_proto"], "s", b"8\x01"))
    assert reason(tfe.equivalent(tmp_path / "old", new)).endswith("differs in config_proto")
    twin = shutil.copytree(new, tmp_path / "twin")
    edit_nodes(twin, ["PartitionedCall"], lambda n: n.attr.pop("config_proto"))
    assert tfe.compute_fingerprint(twin).id == tfe.compute_fingerprint(new).id
    assert not tfe.equivalent(new, twin)


def test_an_lstm_equals_its_normalized_copy(keras2, tmp_path):
    keras2.Sequential([keras2.Input((3, 2)), keras2.layers.LSTM(1)]).export(str(tmp_path / "old"))
    tfe.normalize(tmp_path / "old", tmp_path / "new")
    assert tfe.equivalent(tmp_path / "old", tmp_path / "new")


@pytest.mark.parametrize(
    ("defaults", "is_proved"),
    [((1.0, 1.0), True), ((1.0, 0.5), False), ((1.0, None), False)],
)
@pytest.mark.parametrize("make", [tf.constant, lambda value: tf.sin(tf.constant(value))])
def test_the_default_of_a_tf1_input_counts(compare, make, defaults, is_proved):
    def export(side, path):
        with tf.Graph().as_default(), v1.Session() as session:
            keep = v1.placeholder(tf.float32, [])
            if defaults[side] is not None:
                keep = v1.placeholder_with_default(make(defaults[side]), [])
            y = tf.identity(keep * 2) if side else keep * 2
            v1.saved_model.simple_save(session, path, {"keep": keep}, {"y": y})

    assert bool(compare(export)) == is_proved


def test_a_proof_says_where_it_pairs_a_variable_with_a_constant(compare):
    def export(side, path):
        m = module(w=41.0)
        save(
            m,
            path,
            frozen=lambda x: tf.cast(x / (41.0 if side else m.w), tf.int32),
            swapped=lambda x: x / 41.0 + m.w if side else x / m.w + 41.0,
            kept=lambda x: x / m.w + 41.0,
            other=lambda x: x / (40.0 if side else m.w),
        )

    result = compare(export)
    assert verdicts(result) == {"frozen": True, "kept": True, "other": False, "swapped": True}
    assert [proof.key for proof in result.signatures if proof.caveat] == ["frozen", "swapped"]
    assert str(result).startswith(
        "frozen [serve]: proved equivalent, but a variable in one model is a constant in the other."
    )


def test_a_function_that_implements_an_api_is_not_inlined(compare):
    def export(side, path):
        inner = tf.function(tf.sin, experimental_attributes={"api_implements": "a"} if side else {})
        serve(module(), lambda x: inner(x), path)

    assert not compare(export)


def test_two_signatures_that_may_share_a_random_stream_are_not_proved(compare):
    def export(side, path):
        draw = tf.function(lambda: tf.random.uniform([2], seed=1))
        save(module(unused=float(side)), path, a=lambda x: draw(), b=lambda x: draw())

    assert verdicts(compare(export)) == {"a": False, "b": False}


def test_a_caller_may_still_pass_the_input_by_position(other, tmp_path):
    new = shutil.copytree(other, tmp_path / "new")
    with edited_graph(new, saved_model_pb2.SavedModel) as meta:
        for obj in meta.object_graph_def.nodes:
            if obj.HasField("bare_concrete_function"):
                obj.bare_concrete_function.allowed_positional_arguments = 0
                obj.bare_concrete_function.ClearField("function_spec")
    assert reason(tfe.equivalent(other, new)).endswith("takes fewer inputs by position")


def test_a_write_that_nothing_waits_for_is_not_proved(compare):
    def export(side, path):
        m = module(w=1.0, unused=float(side))
        serve(m, lambda x: (m.w.assign_add(1.0, read_value=False), x)[1], path)
        edit_nodes(path, ["NoOp"], lambda node: node.ClearField("input"))
        with edited_graph(Path(path), saved_model_pb2.SavedModel) as meta:
            for function in meta.graph_def.library.function:
                if "signature" in function.signature.name:
                    function.ClearField("control_ret")
                    function.signature.ClearField("control_output")

    assert reason(compare(export)).endswith("may or may not run, as nothing waits for it")


def test_compiling_with_xla_counts(compare):
    def export(side, path):
        inner = tf.function(lambda x: tf.tanh(x) * 2, jit_compile=bool(side))
        serve(module(), lambda x: inner(x), path)

    assert not compare(export)


def test_loading_that_does_more_than_fill_is_compared_whole(compare, tmp_path):
    def export(side, path):
        class Starting(tf.saved_model.experimental.TrackableResource):
            def _create_resource(self):
                return tf.constant(1.0)

            def _initialize(self):
                tf.debugging.Assert(m.w < 2.0 + side, ["too large"])

        m = module(w=1.0)
        m.start = Starting()
        serve(m, lambda x: x * m.w, path)

    assert reason(compare(export)).startswith("while loading, ")
    assert tfe.equivalent(tmp_path / "old", save_again(tmp_path / "old", tmp_path / "again"))


def test_an_assert_in_the_init_op_counts(compare):
    def export(side, path):
        def build(x, path):
            checks = [tf.debugging.Assert(False, ["no"])] * side
            v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, tf.group(checks))
            return x + 1

        graphs.exporter(build)(path)

    assert "loading the new model does more" in reason(compare(export))


def test_tf1_control_flow_is_compared_edge_by_edge(compare, tmp_path):
    def export(side, path):
        def build(x, path):
            v1.disable_control_flow_v2()
            try:
                steps = [lambda: tf.constant(1.0), lambda: tf.constant(2.0)]
                start = x * tf.cond(x[0, 0] > 0, steps[side], steps[1 - side])
                return tf.while_loop(lambda h: h[0, 0] < 9, lambda h: h + 1, [start])
            finally:
                v1.enable_control_flow_v2()

        graphs.exporter(lambda x, path: tf.nest.flatten(build(x, path))[0])(path)

    assert not compare(export)
    assert tfe.equivalent(tmp_path / "old", save_again(tmp_path / "old", tmp_path / "again"))


def test_a_tf1_reference_variable_equals_its_value(compare):
    def build(x, side):
        return x * ([1.0, 2.0] if side else v1.Variable([1.0, 2.0], use_resource=False))

    assert compare(lambda side, path: v1_export(path, ("serve", lambda x: build(x, side))))


def test_every_meta_graph_of_the_old_model_counts(compare):
    def export(side, path):
        v1_export(path, *[("serve", tf.sin), ("eval", tf.cos)][: 2 - side])

    assert str(compare(export)).splitlines() == [
        "serving_default [eval]: not proved: the new model has no MetaGraph with these tags",
        "serving_default [serve]: proved equivalent",
    ]


def test_the_interface_counts(compare):
    def export(side, path):
        serve(module(), lambda x: x + 1, path, (X, tf.TensorSpec([3, 2], name="x"))[side])

    assert reason(compare(export)) == "signature differs in the input 'x'"


def test_python_must_agree_with_serving(tmp_path):
    m = module()
    m.first, m.second = table(["a"]), table(["b"])
    serve(m, lambda words: m.first.lookup(words) - m.second.lookup(words), tmp_path / "old", WORDS)
    new = shutil.copytree(tmp_path / "old", tmp_path / "new")
    with edited_graph(new, saved_model_pb2.SavedModel) as meta:
        objects = meta.object_graph_def
        a, b = (i for i, obj in enumerate(objects.nodes) if obj.HasField("resource"))
        for name in (name for name in objects.concrete_functions if "signature" in name):
            bound = objects.concrete_functions[name].bound_inputs
            bound[:] = [{a: b, b: a}.get(i, i) for i in bound]
    assert reason(tfe.equivalent(tmp_path / "old", new)).startswith("under tf.saved_model.load, ")


def test_a_model_cannot_state_its_own_defaults(compare, tmp_path):
    def export(side, path):
        v1_export(path, ("serve", lambda x: tf.matmul(x, x, transpose_a=bool(side))))
        with edited_graph(tmp_path / path, saved_model_pb2.SavedModel) as meta:
            for op in meta.meta_info_def.stripped_op_list.op:
                for attribute in op.attr:
                    attribute.default_value.b = bool(side)

    assert reason(compare(export)) == "MatMul 'MatMul' differs in transpose_a"


def test_a_tflite_model_that_serving_may_run_counts(model, tmp_path):
    new = shutil.copytree(model, tmp_path / "new")
    (new / "model.tflite").write_bytes(b"other")
    assert reason(tfe.equivalent(model, new)).startswith("model.tflite differs")


def test_the_result(model, other, tmp_path):
    result = tfe.equivalent(model, model)
    signature = {"tags": ["serve"], "key": "serving_default", "proved": True, "reason": ""}
    assert result.to_dict() == {"equivalent": True, "signatures": [signature | {"caveat": ""}]}
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.signatures = ()
    assert tfe.equivalent(model, other).to_dict()["equivalent"] is False


def test_a_model_without_a_signature_is_not_proved(tmp_path):
    tf.saved_model.save(module(w=1.0), tmp_path)
    result = tfe.equivalent(tmp_path, tmp_path)
    assert (bool(result), str(result)) == (False, "not proved: the old model has no signature")


def test_names_from_a_model_stay_text():
    proof = tfe.SignatureProof(("serve",), "a\x1b[2J\nb", True)
    assert str(proof) == r"a\x1b[2J\nb [serve]: proved equivalent"


def test_another_kind_of_model_is_an_error(model, tmp_path):
    prefix = tf.train.Checkpoint(w=tf.Variable(1.0)).write(str(tmp_path / "weights/ckpt"))
    for sides in ((prefix, prefix), (model, prefix)):
        with pytest.raises(tfe.FingerprintError, match=r"kind 'checkpoint'.*Export both"):
            tfe.equivalent(*sides)


def test_it_needs_no_tensorflow(model, other):
    code = "import sys, tf_fingerprint_ext as tfe; tfe.equivalent(*sys.argv[1:]); "
    assert python(code + "print('tensorflow' in sys.modules)", model, other) == "False\n"
