"""Running both, on real models."""

import itertools
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.pairs.kit import WORDS, X, keras_export, module, serve, table
from tests.support import RELEASE, cli
from tests.zoo import graphs
from tf_fingerprint_ext import (
    FingerprintError,
    FingerprintMismatchError,
    compare_outputs,
    compute_fingerprint,
    load,
    load_model,
    mode,
    probe,
)
from tf_fingerprint_ext.running.probe_file import read_probe

L = keras.layers
ROWS = np.random.RandomState(1).normal(size=(40, 2)).astype("float32")
CUSTOM = """
import keras

class Scaled(keras.layers.Layer):
    factor = 2.0

    def call(self, x):
        print("called")
        return x * self.factor
"""


def seeded(model, seed=0):
    random = np.random.RandomState(seed)
    for weight in model.trainable_weights:
        weight.assign(random.normal(size=tuple(weight.shape)).astype("float32"))
    return model


def net(*layers, seed=0, shape=(2,), dtype="float32"):
    first = keras.Input(shape, name="x", dtype=dtype)
    return seeded(keras.Sequential([first, *layers, L.Dense(3, name="y")]), seed)


def traced(function, *specs):
    return tf.function(function, input_signature=specs or [X], autograph=False)


def towers(is_swapped):
    a, b = keras.Input((2,), name="a"), keras.Input((2,), name="b")
    return seeded(
        keras.Model([a, b], L.Dense(2)(L.Concatenate()([b, a] if is_swapped else [a, b])))
    )


def normalization():
    return L.Normalization(mean=[1.0, 1.0], variance=[4.0, 4.0])


def text(is_swapped):
    words = [f"w{i}" for i in range(3000)]
    words[70:72] = words[70:72][:: -1 if is_swapped else 1]
    steps = L.StringLookup(vocabulary=words), L.Embedding(3001, 2), L.Flatten()
    return net(*steps, shape=(1,), dtype="string")


WRONG = {
    "relu6": lambda wrong: net(L.Dense(4), L.ReLU(6.0 if wrong else None)),
    "swapped inputs": towers,
    "no normalization": lambda wrong: net(*[] if wrong else [normalization()]),
    "reordered vocabulary": text,
    "untrained": lambda wrong: net(seed=int(wrong)),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_model_is_caught_with_generated_inputs(name):
    old = WRONG[name](False)
    assert compare_outputs(old, WRONG[name](False))
    found = compare_outputs(old, WRONG[name](True))
    assert found.verdict == "failed" and found.outputs[0].error > 0.01, found


def test_changed_custom_code_is_caught_by_a_probe(tmp_path, monkeypatch):
    (tmp_path / "scaled_layers.py").write_text(CUSTOM)
    monkeypatch.syspath_prepend(tmp_path)
    import scaled_layers

    net(scaled_layers.Scaled()).save(path := tmp_path / "m.h5")
    file, option = tmp_path / "probe.npz", "--import=scaled_layers"
    assert "--import" in cli("probe", path, file).err and not file.exists()
    made = cli("probe", path, file, option, "--json").json
    assert (made["outputs"], made["pin"]) == (["y"], compute_fingerprint(path).pin)
    assert cli("diff", file, path, "--run", option).out.splitlines() == [
        f"Outputs: agree on {made['rows']} generated rows, tolerance 0.0001",
        "  y: error 0, agreement 100%",
        "Passed: the outputs agree.",
    ]
    assert cli("diff", file, path, "--run").code == 1
    scaled_layers.Scaled.factor = 3.0
    run = cli("diff", file, path, "--run", option)
    assert run.code == 1 and "suspect a library or custom code" in run.out
    assert "They differ most on row " in run.out


def test_every_form_of_a_model_agrees(tmp_path):
    model = towers(False)
    keras_export(model, str(tmp_path / "export"))
    model.save(tmp_path / "m.keras")
    probe(tmp_path / "export", tmp_path / "p.npz")
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "export")
    sides = tmp_path / "p.npz", tmp_path / "m.keras", archive, model
    for old, new in itertools.pairwise(sides):
        assert (found := compare_outputs(old, new)), found


def test_a_subclass_runs_on_the_shapes_that_it_was_built_for():
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = L.Dense(2)

        def call(self, x):
            return {"y": self.dense(x)}

    model = Net()
    model(ROWS)
    assert compare_outputs(model, model)


@pytest.mark.skipif(keras.__version__.startswith("3.0."), reason="its Embedding refuses no id")
def test_ids_reach_the_end_of_their_own_table(tmp_path):
    ids, kinds = keras.Input((3,), name="ids"), keras.Input((3,), name="kinds", dtype="int32")
    model = keras.Model([ids, kinds], L.Embedding(500, 2)(ids) + L.Embedding(2, 2)(kinds))
    probe(model, tmp_path / "p.npz")
    batches = [sample.inputs for sample in read_probe(tmp_path / "p.npz").recordings[0].samples]
    assert [max(b[name].max() for b in batches) for name in ("ids", "kinds")] == [499, 1]


def test_words_come_from_the_tables_of_either_generation(tmp_path):
    def export(words, path):
        graphs.exporter(lambda x, _: table(words).lookup(graphs.as_words(x)))(str(path))
        return path

    found = compare_outputs(export(["1", "2"], tmp_path / "a"), export(["2", "1"], tmp_path / "b"))
    assert found.reasons == ("'y' is not equal, as integers and strings must be",)
    probe(RELEASE / "models/lookup", tmp_path / "p.npz")
    (first,) = read_probe(tmp_path / "p.npz").recordings[0].samples[0].inputs.values()
    vocabulary = (RELEASE / "models/lookup/assets/vocab.txt").read_bytes().split()
    assert set(first.flat) == set(vocabulary)


def counting():
    m = module(count=0.0)
    m.f = traced(lambda x: x + m.count.assign_add(1.0) - 1.0)
    return m


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: traced(lambda x: x + tf.random.normal([2], seed=3)), "disagrees with itself"),
        (counting, "disagrees with itself"),
        (lambda: traced(lambda x: x * np.nan), "only NaNs or one constant"),
        (lambda: traced(lambda x: x * 1e-12 + [0.25, 0.75]), "only NaNs or one constant"),
        (lambda: traced(lambda x: tf.io.parse_tensor(x[0], tf.float32), WORDS), "TFRecord"),
    ],
)
def test_nothing_agrees_by_accident(build, words, tmp_path):
    found = compare_outputs(build(), build())
    assert not found and found.verdict == "undecided" and words in found.reasons[0]
    with pytest.raises(FingerprintError, match=words):
        probe(build(), tmp_path / "p.npz")
    assert not list(tmp_path.iterdir())


def test_a_new_model_that_is_right_only_once_fails():
    assert compare_outputs(traced(tf.identity), counting(), inputs=ROWS[:4]).verdict == "failed"


def test_agreement_and_tolerance():
    def verdict(old, new, **options):
        return compare_outputs(old, new, inputs=ROWS, **options).verdict

    def same(x):
        return x

    assert verdict(same, lambda x: 2 * x) == "failed"
    assert verdict(same, lambda x: 2 * x, tolerance=1) == "passed"
    assert verdict(same, lambda x: 2 * x, min_agreement=1) == "passed"
    assert verdict(same, lambda x: 2 * x, min_agreement=1, tolerance=0.5) == "failed"
    assert verdict(same, lambda x: -x, min_agreement=0.1) == "failed"
    assert verdict(same, lambda x: x * np.nan, min_agreement=0) == "failed"
    assert verdict(same, lambda x: x[:, :1], min_agreement=0) == "failed"
    assert verdict(lambda x: x[:, 0], lambda x: x[:, 1], min_agreement=0.5) == "undecided"
    assert (
        verdict(lambda x: x + np.array([50, 0]), lambda x: x * 0, min_agreement=0.5) == "undecided"
    )
    assert verdict(lambda x: {"a": x, "b": x}, lambda x: {"a": x}) == "failed"
    assert verdict(same, lambda x: {"a": x, "b": x}) == "undecided"
    rows = [[4.0, 0.0], [0.0, 1.0], [1.0, 2.0], [1.0, 0.0]]
    found = compare_outputs(same, lambda x: x + (x[:, 1:] == 2) * [2, 0], inputs=rows)
    assert (found.outputs[0].error, found.outputs[0].agreement) == (0.5, 0.75)
    assert (found.worst_row, found.worst_input) == (2, {})


def test_a_check_leaves_the_state_as_it_was(tmp_path):
    m = module(calls=0)
    m.seen = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)

    def f(x):
        m.seen.insert(*[tf.cast(m.calls.assign_add(1), tf.int64)] * 2)
        return x * 2

    serve(m, f, str(tmp_path / "m"))
    probe(m, tmp_path / "p.npz")
    loaded = load(tmp_path / "m", probe=tmp_path / "p.npz")
    for each in (m, loaded):
        size = tf.raw_ops.LookupTableSizeV2(table_handle=each.seen.resource_handle)
        assert (int(each.calls), int(size)) == (0, 0)
    x = keras.Input((1,), batch_size=2, name="x")
    rnn = L.SimpleRNN(2, stateful=True)
    stateful = keras.Model(x, rnn(L.RepeatVector(2)(x)))
    assert compare_outputs(stateful, stateful).verdict == "undecided"
    assert not np.asarray(rnn.states[0]).any()
    net().save(str(tmp_path / "other.keras"))
    with mode("off"), pytest.raises(FingerprintMismatchError, match=r"p\.npz") as raised:
        load_model(tmp_path / "other.keras", probe=tmp_path / "p.npz")
    assert [problem.kind for problem in raised.value.problems] == ["outputs-differ"]


def test_the_gate_of_a_retrain(tmp_path):
    paths, m = {}, module(w=[0.0, 0.0])
    for name, w in {"old": [1.0, 1.0], "good": [1.0, 1.01], "zeros": [0.0, 0.0]}.items():
        m.w.assign(w)
        serve(m, lambda x: x * m.w, paths.setdefault(name, str(tmp_path / name)))
    np.save(tmp_path / "rows.npy", ROWS)
    gates = "--allow=weights", "--fail-on=nonfinite", "--max-change=2"
    running = "--run", "--inputs", tmp_path / "rows.npy", "--min-agreement=0.9"
    assert cli("diff", paths["old"], paths["zeros"], *gates).code == 0
    run = cli("diff", paths["old"], paths["zeros"], *gates, *running, "--format=markdown")
    assert run.code == 1 and run.out.splitlines()[2] == "**Not passed:** the outputs do not agree."
    run = cli("diff", paths["old"], paths["good"], *gates, *running, "--json")
    assert (run.code, run.json["rows"], run.json["changed"]) == (0, 40, ["weights"])
    assert run.json["outputs"][0]["agreement"] == 1 and run.json["tolerance"] is None
    assert cli("diff", paths["old"], paths["good"], *running).code == 0
    assert cli("diff", paths["old"], paths["good"], *running, "--allow=assets").code == 1


def test_signatures_records_and_trust(tmp_path):
    m = module()
    features = {"age": tf.io.FixedLenFeature([], tf.int64)}
    m.parse = traced(lambda words: tf.io.parse_example(words, features), WORDS)
    m.log = traced(lambda x: (tf.io.write_file(str(tmp_path / "log"), "ran"), x)[1])
    tf.saved_model.save(m, path := str(tmp_path / "m"), {"parse": m.parse, "log": m.log})
    both = "diff", path, path, "--run"
    assert "--trust" in cli(*both, "--signature=log").err and not (tmp_path / "log").exists()
    assert cli(*both, "--trust", "--signature=log").code == 0 and (tmp_path / "log").exists()
    run = cli(*both, "--trust")
    assert run.code == 2 and "name it with --signature" in run.out
    assert run.out.endswith("Undecided: the run settles nothing.\n")
    with tf.io.TFRecordWriter(str(tmp_path / "data"), "GZIP") as writer:
        for age in range(3):
            example = tf.train.Example()
            example.features.feature["age"].int64_list.value.append(age)
            writer.write(example.SerializeToString())
    parsing = *both, "--trust", "--signature=parse"
    assert cli(*parsing).code == 2
    assert cli(*parsing, "--inputs", tmp_path / "data", "--json").json["rows"] == 3


def test_an_output_that_blows_up_at_one_scale_hides_nothing():
    assert compare_outputs(traced(tf.exp), traced(lambda x: tf.exp(x / 2) ** 2))
    assert compare_outputs(traced(tf.exp), traced(lambda x: tf.exp(x) + 1)).verdict == "failed"


def test_a_dead_model_does_not_pass_because_a_class_is_rare():
    rows = np.array([[0.9]] + [[0.1]] * 39, "float32")
    found = compare_outputs(lambda x: x, lambda x: x * 0, inputs=rows, min_agreement=0.95)
    assert (found.verdict, found.outputs[0].agreement) == ("undecided", 0.975)
    assert found.reasons[0].startswith("the new model gives one class for every row")


def test_a_dict_whose_keys_are_not_the_names_of_the_inputs():
    p, q = keras.Input((2,), name="p"), keras.Input((2,), name="q")
    model = keras.Model({"z": p, "a": q}, p - q)
    specs = [tf.TensorSpec([None, 2], name=name) for name in "pq"]
    exported = traced(lambda p, q: p - q, *specs)
    assert compare_outputs(model, exported) and compare_outputs(exported, model)
    assert compare_outputs(model, traced(lambda p, q: q - p, *specs)).verdict == "failed"


@pytest.mark.parametrize(
    ("keys", "names"), [((0, 1), ("user", "item")), (("a", "b"), ("args_0", "args_0_1"))]
)
def test_a_subclass_takes_the_inputs_of_the_other_side(keys, names):
    class Net(keras.Model):
        def call(self, x):
            return x[keys[0]] - x[keys[1]]

        def build(self, shapes):
            self.built = True

    model, rows = Net(), tf.constant(ROWS)
    model({"b": rows, "a": rows} if "a" in keys else [rows, rows])
    specs = [tf.TensorSpec([None, 2], name=name) for name in names]
    assert (found := compare_outputs(traced(lambda a, b: a - b, *specs), model)), found


def test_inputs_that_cannot_be_generated_are_asked_for():
    class Nested(keras.Model):
        def call(self, x):
            return x["a"]["b"]

    nested = Nested()
    nested({"a": {"b": tf.constant(ROWS)}})
    assert "Give real inputs" in compare_outputs(nested, nested).reasons[0]


def test_mixed_precision_gets_the_tolerance_of_its_dtype():
    half = net(L.Dense(4, dtype="mixed_float16"))
    found = compare_outputs(net(L.Dense(4)), half)
    assert found and found.tolerance == 0.01 and found.outputs[0].error > 1e-4
    assert compare_outputs(net(L.Dense(4), seed=1), half).verdict == "failed"


def test_large_batches_give_the_same_outputs_in_a_graph():
    a, b = keras.Input((4096,), name="a"), keras.Input((4096,), name="b")
    model = keras.Model({"a": a, "b": b}, L.Dense(2)(L.Subtract()([a, b])))
    rows = np.random.RandomState(0).normal(size=(2, 50, 4096)).astype("float32")
    inputs = dict(zip("ab", rows, strict=True))
    assert compare_outputs(model, lambda a, b: model({"a": a, "b": b}), inputs=inputs)
    assert not compare_outputs(model, lambda a, b: model({"a": b, "b": a}), inputs=inputs)
