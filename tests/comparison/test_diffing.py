"""`diff` names the cause, once, in the model's own names."""

import re
import shutil

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import graphs, modules
from tests.support import SHARD, cli, flip, strip_record
from tf_fingerprint_ext.comparison.changes import UNEXPLAINED


def causes(found, part):
    lines = [str(c) for c in found.changes if c.part == part and not c.incidental]
    # Some releases of Keras add "_1" to the scope of the model and of each layer.
    return [re.sub(r"\b(net|second|inserted)_1\b", r"\1", line) for line in lines]


def mlp(keras, *layers):
    dense = [keras.layers.Dense(width, activation, name=name) for name, width, activation in layers]
    return keras.Sequential([keras.Input((4,), name="x"), *dense], name="net")


@pytest.fixture(params=["keras2", "keras3"])
def export(request, tmp_path):
    keras = request.getfixturevalue(request.param)

    def run(name, *layers):
        keras.backend.clear_session()
        model = mlp(keras, *layers)
        (model.save if request.param == "keras2" else model.export)(str(tmp_path / name))
        return tmp_path / name

    return run


def test_one_activation(export):
    old, new = (
        export(a, ("first", 8, "relu"), ("second", 8, a), ("out", 2, None))
        for a in ("relu", "tanh")
    )
    assert causes(tfe.diff(old, new), "program") == ["net/second: Relu -> Tanh"]


@pytest.mark.parametrize("width", [8, 16])
@pytest.mark.parametrize("named", [True, False])
def test_one_inserted_layer(export, width, named):
    layers = [
        ("first", 8, "relu"),
        ("inserted", width, "relu"),
        ("second", 8, "relu"),
        ("out", 2, None),
    ]
    layers = [(name if named else None, *rest) for name, *rest in layers]
    (cause,) = causes(
        tfe.diff(export("old", layers[0], *layers[2:]), export("new", *layers)), "program"
    )
    # Keras 3.0 adds a bias with AddV2.
    assert cause.endswith((": added MatMul, BiasAdd, Relu", ": added MatMul, AddV2, Relu"))
    assert cause.startswith("net/inserted:" if named else "net/dense_")


def test_one_activation_in_the_middle_of_resnet50(keras3, tmp_path, request):
    tfe.install()  # Before Keras 3.16, only the hooks put the variables in a fixed order.
    request.addfinalizer(tfe.uninstall)
    model = keras3.applications.ResNet50(weights=None)
    model.export(str(tmp_path / "old"))
    model.get_layer("conv3_block2_1_relu").activation = keras3.activations.tanh
    model.export(str(tmp_path / "new"))
    found = tfe.diff(tmp_path / "old", tmp_path / "new")
    (change,) = found.changes
    assert found.changed == ("program",)
    assert change.what == "Relu -> Tanh" and "/conv3_block2_1_relu" in change.where


def test_the_gate_for_a_retrain(tmp_path):
    for name, module in {
        "old": modules.affine(),
        "retrained": modules.affine(w=[3.0, 4.0]),
        "edited": modules.affine(tf.tanh, [3.0, 4.0]),
    }.items():
        modules.save(module, tmp_path / name)
    old = tmp_path / "old"
    assert cli("diff", old, old).code == 0
    assert cli("diff", old, tmp_path / "retrained").code == 1
    assert cli("diff", old, tmp_path / "retrained", "--allow", "weights").code == 0
    run = cli("diff", old, tmp_path / "edited", "--allow", "weights", "--json")
    assert (run.code, run.json["changed"]) == (1, ["program", "weights"])
    assert cli("diff", old, tmp_path / "edited", "--allow", "weights, program").code == 0
    assert cli("diff", old, old, "--allow", "weigths").code == 2


def test_a_folder_is_read_from_its_content_and_a_lone_record_for_what_it_holds(
    model, other, tmp_path
):
    lone = shutil.copy(model / "fingerprint.pb", tmp_path / "v1.pb")
    assert not tfe.diff(lone, model)
    flip(model / SHARD)
    flip(model / "assets/vocab.txt")
    found = tfe.diff(lone, model)
    assert [c.where for c in found.changes] == ["scores", "assets/vocab.txt"]
    assert "cannot say how" in tfe.diff(lone, other / "fingerprint.pb").summaries["program"]
    assert cli("diff", strip_record(other) / "fingerprint.pb", model).code == 1


def test_long_lists_are_cut_but_json_has_everything(tmp_path):
    for side in (0, 1):
        module = tf.Module()
        module.all = [tf.Variable(100.0 * side + i) for i in range(50)]
        tfe.save(module, tmp_path / str(side))
    text = cli("diff", tmp_path / "0", tmp_path / "1").out.splitlines()[:-1]
    assert len(text) <= 20 and text[1] == "weights: 50 of 50 tensors changed"
    assert text[-1] == f"  ... and {50 - (len(text) - 3)} more"
    assert len(cli("diff", tmp_path / "0", tmp_path / "1", "--json").json["changes"]) == 50


def test_a_variable_under_another_name(tmp_path):
    for name in ("old", "new"):
        module = tf.Module()
        setattr(module, name, tf.Variable([1.0, 2.0]))
        tfe.save(module, tmp_path / name)
    found = tfe.diff(tmp_path / "old", tmp_path / "new")
    assert causes(found, "weights") == ["new: moved from old"]
    assert causes(found, "objects") == ["old: variable renamed to new"]


def resize(info, size):
    info.tensor_shape.dim[1].size = size


def add_input(signature, default=False):
    signature.inputs["z"].CopyFrom(signature.outputs["y"])
    if default:
        signature.defaults["z"].dtype = graphs.FLOAT


@pytest.mark.parametrize(
    ("edit", "words", "breaking"),
    [
        (lambda s: resize(s.inputs["x"], -1), "input x reshaped [?, 2] -> [?, ?]", False),
        (lambda s: resize(s.inputs["x"], 3), "input x reshaped [?, 2] -> [?, 3]", True),
        (lambda s: resize(s.outputs["y"], -1), "output y reshaped", True),
        (lambda s: setattr(s.inputs["x"], "dtype", 2), "input x retyped float32 -> float64", True),
        (lambda s: s.outputs["z"].CopyFrom(s.outputs["y"]), "output z added", False),
        (lambda s: s.outputs.pop("y"), "output y removed", True),
        (add_input, "input z added", True),
        (lambda s: add_input(s, default=True), "input z added", False),
        (lambda s: setattr(s, "method_name", "classify"), "method", True),
    ],
)
def test_whether_callers_would_break(tmp_path, edit, words, breaking):
    meta = graphs.served(("y", "Neg", ["x"], {}))
    signature = meta.signature_def["serving_default"]
    for info in (signature.inputs["x"], signature.outputs["y"]):
        info.MergeFrom(
            type(info)(dtype=graphs.FLOAT, tensor_shape={"dim": [{"size": -1}, {"size": 2}]})
        )
    old = graphs.write(meta, tmp_path / "old")
    edit(signature)
    (change,) = [
        c
        for c in tfe.diff(old, graphs.write(meta, tmp_path / "new")).changes
        if c.part == "signatures"
    ]
    assert words in change.what and change.breaking == breaking


def test_a_change_with_no_name_is_still_reported(tmp_path):
    meta = graphs.served()
    old = graphs.write(meta, tmp_path / "old")
    meta.graph_def.MergeFromString(b"\xf8\x07\x01")
    found = tfe.diff(old, graphs.write(meta, tmp_path / "new"))
    assert found.changed == ("program",) and causes(found, "program") == [f"model: {UNEXPLAINED}"]
