"""A save to a bucket that fails halfway."""

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.publishing.test_buckets import deny
from tests.support import INDEX


@pytest.mark.parametrize("over_a_model", [False, True])
def test_it_says_when_the_older_model_is_broken(s3, model, tmp_path, monkeypatch, over_a_model):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    if over_a_model:
        s3.upload(model, "m")
    deny(s3, "PUT", INDEX)
    with pytest.raises(tfe.FingerprintError, match="is saved at") as failure:
        tfe.save(tf.Variable(1.0), f"{s3.url}/m")
    assert ("Take it for broken" in str(failure.value)) == over_a_model
    assert not over_a_model or not tfe.verify(f"{s3.url}/m").ok
