"""Files that Keras 2, Keras 3 and TensorFlow wrote for release 1.1. Their IDs never change."""

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS

IDS = {
    "keras3.keras": (
        "keras",
        "fp1:b49b455bbae67063c0ccc86da117036e4ba4f6d5d47792108948e5b4a18658d8",
    ),
    "unzipped": ("keras", "fp1:b49b455bbae67063c0ccc86da117036e4ba4f6d5d47792108948e5b4a18658d8"),
    "keras2.keras": (
        "keras",
        "fp1:ff00f87b35f8e10150aa19ffa1529c6a484b7b0c600cb37eccf09f59c329abac",
    ),
    "recorded.keras": (
        "keras",
        "fp1:2d809277435be2ccdfd45e65d91a463c13c17c1023788ce760bf049001ea1d12",
    ),
    "keras3.h5": ("hdf5", "fp1:817168df6f053762b6512cd6f1be03103b8aed1de91865b4e26f15a9d6be18d2"),
    "keras2.h5": ("hdf5", "fp1:2d1c30dfea55c89a4a55833a453fe598b3fb4028d10fb98a4d9dd222320039e1"),
    "keras2_weights.h5": (
        "hdf5",
        "fp1:5cd818c17e15b659aef6592a8eb4b760ae8330ca7333f4ceeeb5fe1835ac08c4",
    ),
    "keras3.weights.h5": (
        "hdf5",
        "fp1:72cf22778606b5cc58ef5b8524a70a543872beaeaa554e7e404891d6cd88805c",
    ),
    "sharded/m.weights.json": (
        "hdf5",
        "fp1:72cf22778606b5cc58ef5b8524a70a543872beaeaa554e7e404891d6cd88805c",
    ),
    "tf1": ("checkpoint", "fp1:5c694fef76ed821f4eefb4710ca49a38f8f1cd957de02cc6163415fa006a9117"),
    "tf2/ckpt-1": (
        "checkpoint",
        "fp1:fabe9c2c590f94913b98d00be4f7c1130c39e61f5f1876cc7a7ee49d655199a5",
    ),
    "tf2": ("checkpoint", "fp1:0aa32ab0ec5065bf082c9a683574c21abbbc18be503692de9a69bca886aa2152"),
}
LAYER_NAMES = "+124e434bacd19357bd5fbd8a83c14834f04ff1af5e12da439bce968da8fea1a5"
VARIABLE_NAMES = "+adb4622317532b7b496f4ed7a9722bf4dac32b9314097bd4188290f5993bb496"
AFTER_THE_ID = {
    "keras3.h5": LAYER_NAMES,
    "keras2.h5": LAYER_NAMES,
    "keras2_weights.h5": LAYER_NAMES,
    "tf2/ckpt-1": VARIABLE_NAMES,
    "tf2": VARIABLE_NAMES,
}


@pytest.mark.parametrize("name", IDS)
def test_the_id_and_the_pin_are_frozen(name):
    found = tfe.compute_fingerprint(KINDS / name)
    assert (found.kind, found.id) == IDS[name]
    assert found.pin == found.id + AFTER_THE_ID.get(name, "")


def test_the_released_record_still_verifies():
    report = tfe.verify(KINDS / "recorded.keras", strict=True)
    assert report.ok and not report.partial
    assert report.fingerprint.id == IDS["recorded.keras"][1]
    assert report.fingerprint.parents == (IDS["keras3.keras"][1],)
