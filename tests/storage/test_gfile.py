"""What only TensorFlow can read: its own file systems, and graphs in text form."""

import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.saved_model import load

import tf_fingerprint_ext as tfe
from tests.support import SHARD, kinds, strip_record


def test_a_scheme_that_only_gfile_knows(model):
    recorded, url = tfe.read_fingerprint(model), "ram://storage/m"
    for path in filter(lambda path: path.is_file(), strip_record(model).rglob("*")):
        target = f"{url}/{path.relative_to(model).as_posix()}"
        tf.io.gfile.makedirs(target.rpartition("/")[0])
        with tf.io.gfile.GFile(target, "wb") as file:
            file.write(path.read_bytes())
    assert tfe.write_fingerprint(url).pin == recorded.pin
    assert tfe.verify(url, expect=recorded.pin, strict=True).ok
    tf.io.gfile.remove(f"{url}/{SHARD}")
    assert kinds(tfe.verify(url)) == {SHARD: "missing"}


def test_a_recorded_text_model_is_still_tf2_to_tensorflow(other):
    if not hasattr(load, "is_tf2_saved_model"):
        pytest.skip("this TensorFlow cannot tell")
    proto = saved_model_pb2.SavedModel.FromString((other / "saved_model.pb").read_bytes())
    (other / "saved_model.pbtxt").write_text(text_format.MessageToString(proto))
    for name in ("saved_model.pb", "fingerprint.pb"):
        (other / name).unlink()
    assert load.is_tf2_saved_model(str(other))
    written = tfe.write_fingerprint(other)
    assert load.is_tf2_saved_model(str(other)) and tfe.verify(other, strict=True).ok
    assert tfe.write_fingerprint(other).to_dict() == written.to_dict()
