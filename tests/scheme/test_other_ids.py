"""Which names count in the ID of a legacy HDF5 file, and which only in its pin."""

import json

import h5py
import numpy as np
import pytest
from blake3 import blake3

import tf_fingerprint_ext as tfe
from tests.kind_files import model_at


def legacy_file(path, names, class_name=None):
    """Weights alone, unless the class of the layers is given."""
    with h5py.File(path, "w") as file:
        holder = file.create_group("model_weights") if class_name else file
        holder.attrs["layer_names"] = [name.encode() for name in names]
        for number, name in enumerate(names):
            holder[f"{name}/kernel"] = np.float32([number])
            holder[name].attrs["weight_names"] = [b"kernel"]
        if class_name:
            layers = [{"class_name": class_name, "config": {"name": name}} for name in names]
            model = {"class_name": "Sequential", "config": {"layers": layers}}
            file.attrs["model_config"] = json.dumps(model)
    return path


@pytest.mark.parametrize(
    ("class_name", "name", "counts", "is_pinned"),
    [
        ("Dense", "dense", b"dense", True),
        ("Dense", "dense_7", b"dense", True),
        ("Dense", "block_7", b"block_7", False),
        ("Dense", "conv2d_7", b"conv2d_7", False),
        ("Block", "block_7", b"block", True),
        (None, "block", b"block", True),
        (None, "block_7", b"block", True),
        (None, "conv_lstm2d_12", b"conv_lstm2d", True),
        (None, "float_normalized_3_preprocessor", b"float_normalized_preprocessor", True),
        (None, "block_7_conv", b"block_7_conv", False),
        (None, "conv_7_1", b"conv_7_1", False),
        (None, "block_0", b"block_0", False),
        (None, "block_07", b"block_07", False),
        (None, "Conv_7", b"Conv_7", False),
    ],
)
def test_only_a_name_that_keras_may_have_made_loses_its_counter(
    class_name, name, counts, is_pinned, tmp_path
):
    model = model_at(legacy_file(tmp_path / "m.h5", [name], class_name))
    assert model.layout.layer_names == [(counts, 0)]
    assert (model.fingerprint.pin != model.fingerprint.id) == is_pinned


@pytest.mark.parametrize("class_name", [None, "Block"])
@pytest.mark.parametrize("names", [("block", "block_1"), ("block_2", "block_3")])
def test_the_pin_covers_the_counters(class_name, names, tmp_path):
    approved = legacy_file(tmp_path / "a.h5", names, class_name)
    other = legacy_file(tmp_path / "b.h5", ["block_1", "block_2"], class_name)
    fingerprint = tfe.compute_fingerprint(approved)
    assert tfe.compute_fingerprint(other).id == fingerprint.id
    assert tfe.verify(approved, expect=fingerprint.pin).ok
    assert [p.kind for p in tfe.verify(other, expect=fingerprint.pin).problems] == ["unexpected-id"]
    assert [change.where for change in tfe.diff(approved, other).pinned] == ["layer names"]


def test_the_pin_is_as_the_format_page_defines_it(tmp_path):

    def hashed(context, encoded):
        return blake3(encoded, derive_key_context=f"tf_fingerprint_ext 1 {context}").digest()

    names = hashed("pinned names", b"ll7:block_14:Headee")
    after = hashed("pin", b"lll11:layer names32:%beee" % names).hex()
    found = tfe.compute_fingerprint(legacy_file(tmp_path / "m.h5", ["block_1", "Head"]))
    assert found.pin == f"{found.id}+{after}"
