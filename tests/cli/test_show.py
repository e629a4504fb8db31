"""`show` says what a model is."""

import shutil

import pytest

from tests.kind_files import KINDS, members, zipped
from tests.support import cli


@pytest.mark.parametrize(("name", "version"), [("keras3.keras", "3.16.0"), ("keras2.h5", "2.22.0")])
def test_a_whole_keras_model(name, version):
    summary = cli("show", KINDS / name, "--json").json["summary"]
    assert (summary["library"], summary["version"], summary["parameters"]) == ("Keras", version, 11)
    assert summary["inputs"][0] == {"name": "left", "dtype": "float32", "shape": [None, 3]}
    shown = cli("show", KINDS / name).out
    assert "input       left: float32[?, 3]\n" in shown and "output      score\n" in shown
    assert "Keras made up the input name input_" in shown and "weights only" not in shown


@pytest.mark.parametrize("name", ["keras3.weights.h5", "keras2_weights.h5", "tf2"])
def test_weights_only(name):
    assert "holds       weights only" in cli("show", KINDS / name).out


def test_the_pin_alone():
    pin = cli("show", KINDS / "keras2.h5", "--json").json["pin"]
    assert "+" in pin and cli("show", KINDS / "keras2.h5", "--pin").out == f"{pin}\n"


def test_details_keep_through_a_rebuild_and_a_temporary_name(tmp_path):
    contents = members(KINDS / "keras3.keras")
    config = contents["config.json"]
    contents["config.json"] = config.replace(b'"subtract"', b'"subtract_41"')
    assert contents["config.json"] != config
    shown = cli("show", "--details", KINDS / "keras3.keras").out
    assert cli("show", "--details", zipped(tmp_path / "a1B2c3_m.keras", contents)).out == shown
    assert "\ntensor layers/dense/vars/0 (kernel) float32[3, 2] e09eb99bc6071b00\n" in shown
    contents["config.json"] = config.replace(b'"relu"', b'"tanh"')
    changed = cli("show", "--details", zipped(tmp_path / "b.keras", contents)).out
    new = [line.split()[:2] for line in changed.splitlines() if line not in shown]
    assert [words[0] for words in new] == ["fingerprint", "program", "layer"] and new[2][
        1
    ] == "dense#1"


def test_details_of_a_saved_model(other, tmp_path):
    shown = cli("show", "--details", other).out
    assert "\nsignature serving_default (" in shown and "\nop " in shown and "\ntensor " in shown
    assert cli("show", "--details", shutil.copytree(other, tmp_path / "copy")).out == shown
