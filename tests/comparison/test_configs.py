"""What `diff` says of two Keras configs."""

import copy

import pytest

from tests.kind_files import KINDS, copied, edited_config, model_at
from tf_fingerprint_ext.comparison.structure import structure_changes


def compare_models(old, new):
    parts = ("program", "signatures", "objects")
    return [change for part in parts for change in structure_changes(part, old, new)]


def layer(config, name):
    return next(layer for layer in config["config"]["layers"] if layer["name"] == name)


def setting(name, **settings):
    return lambda config: layer(config, name)["config"].update(settings)


def swap_inputs(config):
    layer(config, "subtract")["inbound_nodes"][0]["args"][0].reverse()


def add_layer(config):
    extra = copy.deepcopy(layer(config, "score"))
    extra["name"] = extra["config"]["name"] = "extra"
    config["config"]["layers"].append(extra)


@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        (setting("dense", activation="tanh"), ["dense: activation relu -> tanh"]),
        (setting("dense", units=2.0), ["dense: units 2 -> 2.0"]),
        (setting("score", lora_rank=4), ["score: lora_rank (not set) -> 4"]),
        (setting("score", activation="\x1b[2J"), ["score: activation linear -> \\x1b[2J"]),
        (lambda c: layer(c, "subtract").update(class_name="Add"), ["subtract: Subtract -> Add"]),
        (
            swap_inputs,
            [
                "subtract: inputs [dense, dense (call 1, output 0)] -> "
                "[dense (call 1, output 0), dense]"
            ],
        ),
        (add_layer, ["extra: Dense layer added"]),
        (
            lambda c: c["compile_config"]["optimizer"]["config"].update(momentum=0.9),
            ["compile: optimizer.momentum 0.5 -> 0.9"],
        ),
        (lambda c: c.pop("compile_config"), ["compile: settings removed"]),
        (
            setting("left", batch_shape=[None, 4]),
            [
                "left: batch_shape [None, 3] -> [None, 4]",
                "model: inputs[0].shape [None, 3] -> [None, 4] (breaks callers)",
            ],
        ),
    ],
)
def test_a_change_is_named(tmp_path, edit, lines):
    path = copied("keras3.keras", tmp_path)
    with edited_config(path) as config:
        edit(config)
    changes = compare_models(model_at(KINDS / "keras3.keras"), model_at(path))
    assert list(map(str, changes)) == lines


def test_a_whole_model_against_its_weights():
    changes = compare_models(model_at(KINDS / "keras2.h5"), model_at(KINDS / "keras2_weights.h5"))
    assert str(changes[0]) == "model: config removed: one file holds only weights"
    assert all(change.what.endswith("holds only weights") for change in changes)


def test_a_tf1_checkpoint_against_a_tf2_one():
    changes = compare_models(model_at(KINDS / "tf1"), model_at(KINDS / "tf2"))
    assert list(map(str, changes)) == ["checkpoint: object graph added: one binds by name"]
