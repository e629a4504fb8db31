"""`diff` for Keras files, HDF5 files and checkpoints, and between kinds."""

import math
import re
import shutil

import h5py
import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS, copied, edited_config, edited_weights, members, zipped
from tests.support import ROOT, cli

OLD = KINDS / "keras3.keras"
EVERYTHING = "--allow", "program,signatures,objects,weights,assets"


def dense(config):
    return next(x["config"] for x in config["config"]["layers"] if x["name"] == "dense")


def test_a_setting_and_a_tensor_are_named_by_their_layer(tmp_path):
    new = copied("keras3.keras", tmp_path)
    with edited_config(new) as config:
        dense(config)["activation"] = "tanh"
    with edited_weights(new) as file:
        file["layers/dense_1/vars/0"][...] *= 1.25
    lines = cli("diff", OLD, new).out.splitlines()
    assert lines[:4] == [
        "Changed: program, weights",
        "program:",
        "  dense: activation relu -> tanh",
        "weights: 1 of 10 tensors changed",
    ]
    assert lines[4].startswith("  score/kernel: values changed, float32[2, 1]; moved 0.25, ")
    assert lines[5:] == ["  1 layer did not move: dense", "Not passed: the models differ."]


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("keras3.weights.h5", "layers/dense/vars/0"),
        ("keras2.h5", "model_weights/dense/dense/kernel:0"),
        ("unzipped/model.weights.h5", "layers/dense/vars/0"),
    ],
)
def test_a_nan_in_compressed_big_endian_hdf5(tmp_path, name, path):
    top = name.partition("/")[0]
    new = copied(top, tmp_path)
    with h5py.File(tmp_path / name, "r+") as file:
        values = file.pop(path)[...]
        values[0, 0] = math.nan
        file.create_dataset(path, data=values.astype(">f4"), compression="gzip")
    (movement,) = tfe.diff(KINDS / top, new).movements
    assert (movement.where, movement.new_nans, movement.share) == ("dense/kernel", 1, 1 / 6)
    assert cli("diff", KINDS / top, new, "--allow=weights", "--fail-on=nonfinite").code == 1


def test_two_checkpoints():
    found = tfe.diff(KINDS / "tf2/ckpt-1", KINDS / "tf2")
    assert found.changed == ("weights",)
    assert [(m.where, m.largest, m.training_state) for m in found.movements] == [
        ("kernel", 1.0, False),
        ("save_counter", 1.0, True),
    ]


def test_an_optimizer_may_move_any_distance(tmp_path):
    new = copied("keras3.keras", tmp_path)
    with edited_weights(new) as file:
        file["optimizer/vars/0"][...] += 1000
    found = tfe.diff(OLD, new, max_change=0)
    assert found.passed and found.unmoved == ("dense", "score")


def test_a_vocabulary_in_a_keras_file(tmp_path):
    name = "assets/layers/string_lookup/vocabulary.txt"
    contents = members(KINDS / "recorded.keras")
    new = zipped(tmp_path / "new.keras", contents | {name: b"fish\n" + contents[name]})
    (lines,) = tfe.diff(KINDS / "recorded.keras", new).lines
    assert (lines.added, lines.removed, lines.first_added) == (1, 0, ("fish",)) and lines.moved


@pytest.mark.parametrize(
    ("setting", "value", "gate", "code"),
    [
        ("activation", "tanh", "breaking", 0),
        ("activation", "glu", "breaking", 2),
        ("activation", "my_package>halve", "breaking", 1),
        ("units", 3, "breaking", 2),
        ("activation", {"class_name": "__lambda__", "config": {"code": "AA=="}}, "effects", 1),
        ("mean", [1.0, 2.0], "nonfinite", 0),
        ("mean", [1.0, math.nan], "nonfinite", 1),
    ],
)
def test_gates_on_a_config(tmp_path, setting, value, gate, code):
    new = copied("keras3.keras", tmp_path)
    with edited_config(new) as config:
        dense(config)[setting] = value
    assert cli("diff", OLD, new, *EVERYTHING, "--fail-on", gate).code == code


def test_numbers_in_a_config_are_not_measured(tmp_path):
    new = copied("keras3.keras", tmp_path)
    with edited_config(new) as config:
        dense(config)["mean"] = [900.0, 900.0]
    assert cli("diff", OLD, new, *EVERYTHING, "--max-change", "9").code == 2


def test_two_kinds_are_compared_by_their_weights_alone(tmp_path):
    found = tfe.diff(OLD, KINDS / "keras3.h5")
    assert found and not found.changes
    assert "4 of 4 tensors found in the new model" in str(found)
    assert "nothing else was compared" in str(found)

    new = shutil.copy(KINDS / "keras3.weights.h5", tmp_path)
    assert cli("diff", OLD, new, "--allow", "weights").code == 1
    for gate in ("--fail-on=breaking", "--fail-on=effects", "--fail-on=pin", "--max-change=9"):
        assert cli("diff", OLD, new, *EVERYTHING, gate).code == 2
    assert cli("diff", OLD, new, *EVERYTHING, "--fail-on=nonfinite").code == 0
    with h5py.File(new, "r+") as file:
        file["layers/dense/vars/0"][0, 0] = np.inf
    assert [str(change) for change in tfe.diff(OLD, new).changes] == [
        "dense/kernel: only in the new model, float32[3, 2]",
        "dense/kernel: only in the old model, float32[3, 2]",
    ]
    assert cli("diff", OLD, new, *EVERYTHING, "--fail-on=nonfinite").code == 1


def test_a_keras_file_against_its_export(keras3, tmp_path):
    layers = [keras3.layers.Dense(3), keras3.layers.Dropout(0.5), keras3.layers.Dense(1)]
    model = keras3.Sequential([keras3.Input((2,)), *layers])
    model.compile("adam", "mse", metrics=["mae"])
    model.train_on_batch(np.ones((4, 2)), np.ones((4, 1)))
    model.save(tmp_path / "model.keras")
    model.export(str(tmp_path / "export"))
    found = tfe.diff(tmp_path / "model.keras", tmp_path / "export")
    assert found.summaries == {"weights": "4 of 4 tensors found in the new model by content"}


def with_layer(path, **fields):
    shutil.copy(OLD, path)
    with edited_config(path) as config:
        layer = next(x for x in config["config"]["layers"] if x["name"] == "dense")
        layer["config"].update(fields.pop("config"))
        layer.update(fields)
    return path


@pytest.mark.parametrize("setting", ["rate", "seed", "name_scale", "up_dropout", "activation"])
def test_no_setting_of_a_custom_layer_is_known_to_keep_shapes(tmp_path, setting):
    values = ("relu", "tanh") if setting == "activation" else (2, 4)
    custom = {"class_name": "Repeat", "module": None, "registered_name": "mine>Repeat"}
    old, new = (with_layer(tmp_path / f"{v}.keras", **custom, config={setting: v}) for v in values)
    assert cli("diff", old, new, *EVERYTHING, "--fail-on=breaking").code == 2


def test_equal_files_that_read_another_model_get_a_warning(tmp_path):
    path = with_layer(tmp_path / "m.keras", class_name="TFSMLayer", config={"filepath": "inner"})
    same, warning, _ = cli("diff", path, path).out.splitlines()
    assert same.startswith("Same model") and warning.endswith("compared: TFSMLayer in dense.")


def test_no_tensor_moves_from_itself(tmp_path):
    new = shutil.copy(KINDS / "keras2_weights.h5", tmp_path)
    with h5py.File(new, "r+") as file:
        file.attrs["layer_names"] = file.attrs["layer_names"][::-1]
    moves = {
        c.what for c in tfe.diff(KINDS / "keras2_weights.h5", new).changes if c.kind == "moved"
    }
    assert moves == {"the same values, at another place in the file"}


def test_settings_that_a_version_added_do_not_hide_a_real_change():
    old, new = (
        ROOT / f"tests/faults/{n}.keras" for n in ("softmax_by_keras_3.8", "sigmoid_by_keras_3.16")
    )
    lines = cli("diff", old, new).out.splitlines()
    assert re.fullmatch(r"The versions differ: Keras 3\.8\.0 wrote .* Keras 3\.16\..*", lines[0])
    assert lines[2:5] == [
        "program: leaving out 29 unused settings that only one version writes",
        "  model: build_input_shape [None, 4] -> (not set)",
        "  out: activation softmax -> sigmoid",
    ]
    assert sum(change.part == "program" for change in tfe.diff(old, new).changes) == 31
