"""All of a model runs, on inputs that reach what changed."""

import shutil

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.pairs.kit import module
from tests.running.test_running import ROWS, L, net, seeded, traced
from tests.support import RELEASE, cli
from tf_fingerprint_ext import compare_outputs, probe


def buckets(last):
    return net(L.Discretization([25.0, last]), L.Embedding(3, 2), L.Flatten(), shape=(1,))


def pooled(*layers, **options):
    return net(*layers, L.GlobalAveragePooling1D(), **options)


def cut_at(length):
    return traced(lambda x: tf.reduce_sum(x[:, :length], 1), tf.TensorSpec([None, None]))


def listed(inputs, outputs):
    given = {name: keras.Input((2,), name=name) for name in "ab"}
    a, b = given["a"], given["b"]
    results = {"p": L.Subtract(name="p")([a, b]), "q": L.Add(name="q")([a, b])}
    return keras.Model([given[name] for name in inputs], [results[name] for name in outputs])


def with_one_row_moved():
    model = pooled(L.Embedding(50_000, 2), shape=(3,), dtype="int32")
    weights = model.get_weights()
    weights[0][31_234] += 1
    model.set_weights(weights)
    return model


PAIRS = {
    "boundary": lambda: (buckets(65.0), buckets(64.9)),
    "masking": lambda: (pooled(L.Masking(-7.0), shape=(None, 2)), pooled(shape=(None, 2))),
    "length": lambda: (cut_at(900), cut_at(800)),
    "nans": lambda: (traced(lambda x: tf.where(tf.math.is_nan(x), 0.0, x)), traced(tf.identity)),
    "inputs": lambda: (listed("ab", "pq"), listed("ba", "pq")),
    "outputs": lambda: (listed("ab", "pq"), listed("ab", "qp")),
    "row": lambda: (
        pooled(L.Embedding(50_000, 2), shape=(3,), dtype="int32"),
        with_one_row_moved(),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_generated_inputs_aim_at_what_changed(name):
    if name == "row" and keras.__version__.startswith("3.0."):
        pytest.skip("its Embedding refuses no id")
    assert compare_outputs(*PAIRS[name]()).verdict == "failed"


def test_a_probe_keeps_the_order(tmp_path):
    probe(listed("ab", "pq"), tmp_path / "p.npz")
    assert compare_outputs(tmp_path / "p.npz", listed("ab", "pq"))
    assert compare_outputs(tmp_path / "p.npz", listed("ba", "pq")).reasons == (
        "the input 'a' moved from position 0 to 1, which breaks callers who go by position",
    )


def test_a_change_that_no_input_reached_is_undecided(tmp_path):
    def saved(name, cap):
        net(L.ReLU(cap), L.Dense(2)).save(tmp_path / name)
        return tmp_path / name

    found = compare_outputs(saved("a.keras", 6e9), saved("b.keras", 7e9))
    assert found.verdict == "undecided" and "max_value 6000000000.0 -> 7" in found.reasons[0]
    found = compare_outputs(saved("c.keras", 6.0), saved("d.keras", 7.0), inputs=ROWS)
    assert found.verdict == "undecided" and "your rows do not reach" in found.reasons[0]


def two_signatures(factor):
    m = module()
    m.signatures = {
        "serving_default": traced(lambda x: x + 1).get_concrete_function(),
        "halve": traced(lambda x: x * factor).get_concrete_function(),
    }
    return m


def test_every_signature_runs():
    released = RELEASE.parent / "2.0/probes/two_signatures.npz"
    for old in (two_signatures(0.5), released):
        assert compare_outputs(old, two_signatures(0.5))
        found = compare_outputs(old, two_signatures(0.6))
        assert found.reasons[0].startswith("in the signature 'halve', 'output_0' has an error")
        assert compare_outputs(old, two_signatures(0.6), signature="serving_default")
        assert compare_outputs(old, lambda x: x + 1).verdict == "undecided"


def test_a_signature_with_no_input_may_give_a_constant():
    def with_version(number):
        m = two_signatures(0.5)
        m.signatures["version"] = tf.function(lambda: tf.constant(number)).get_concrete_function()
        return m

    assert compare_outputs(with_version(1), with_version(1))
    assert compare_outputs(with_version(1), with_version(2)).verdict == "failed"


def test_a_preset_runs_with_its_head(tmp_path):
    models = pytest.importorskip("keras_hub", exc_type=ImportError).models
    released = str(RELEASE.parent / "1.2/kinds/presets/classifier")
    backbone = models.BertBackbone(7, 1, 1, hidden_dim=8, intermediate_dim=8, max_sequence_length=4)
    preprocessor = models.TextClassifierPreprocessor.from_preset(released)
    preset = tmp_path / "preset"
    seeded(models.BertTextClassifier(backbone, 2, preprocessor)).save_to_preset(str(preset))
    broken = shutil.copytree(preset, tmp_path / "broken")

    def spoil(_, item):
        if isinstance(item, h5py.Dataset) and item.dtype.kind == "f":
            item[...] = np.nan

    with h5py.File(broken / "task.weights.h5", "r+") as file:
        file.visititems(spoil)
    assert (found := compare_outputs(preset, preset)), str(found)
    assert [output.name.partition("/")[0] for output in found.outputs] == ["task", "text"]
    found = compare_outputs(preset, broken)
    assert found.verdict == "failed" and "NaN or an infinity in one model only" in found.reasons[0]


def test_a_dataset_brings_its_labels():
    model = seeded(keras.Sequential([keras.Input((2,)), L.Dense(2)]))
    rows = tf.data.Dataset.from_tensor_slices((ROWS, np.argmax(model(ROWS), axis=1)))
    for dataset in (rows, rows.batch(7)):
        found = compare_outputs(model, model, inputs=dataset, labels=True)
        assert found and (found.rows, found.labels[0].new) == (40, 1)
    assert compare_outputs(model, model, inputs=rows).labels == ()


def test_tf32_is_off_only_during_a_run():
    is_on, seen = tf.config.experimental.tensor_float_32_execution_enabled, set()
    assert compare_outputs(lambda x: x, lambda x: seen.add(is_on()) or x, inputs=ROWS)
    assert seen == {False} and is_on()


def test_the_report_of_a_retrain_leads_with_the_verdict(tmp_path):
    for name, bias in (("old", 0.0), ("new", -9.0)):
        model = keras.Sequential([keras.Input((2,), name="x"), L.Dense(1, "sigmoid", name="y")])
        model.compile("adam", "mse", run_eagerly=True)
        model.train_on_batch(ROWS + bias, ROWS[:, :1])
        model.set_weights([np.array([[1.0], [0.0]]), np.array([bias])])
        model.save(tmp_path / f"{name}.keras")
    np.savez(tmp_path / "rows.npz", x=[[1, 0]] * 10 + [[-1, 0]] * 30, fraud=[1] * 10 + [0] * 30)
    paths = tmp_path / "old.keras", tmp_path / "new.keras", "--inputs", tmp_path / "rows.npz"
    run = cli("diff", *paths, "--allow=retrain", "--run", "--labels=fraud", "--format=markdown")
    lines = run.out.splitlines()
    assert run.code == 1 and lines[2] == "**Not passed:** the new model matches the labels worse."
    assert "| **Accuracy** |  | 100% | 75% | **failed** |" in lines
    assert "| Recall of `1` | 10 | 100% | 0% | **failed** |" in lines
    assert sum("optimizer" in line for line in lines) == 1
