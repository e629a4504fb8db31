"""What a library writes straight to standard error may quote the user's rows."""

import os

import numpy as np
import pytest

from tf_fingerprint_ext import compare_outputs
from tf_fingerprint_ext.errors import UsageError

tf = pytest.importorskip("tensorflow")


def logging_failure(x):
    os.write(2, b"cannot convert secret")
    raise ValueError("secret")


def test_the_log_is_dropped_only_while_rows_run(capfd):
    assert compare_outputs(logging_failure, np.abs, inputs=np.eye(2)).verdict == "undecided"
    dataset = tf.data.Dataset.range(2).map(
        lambda x: tf.reshape(tf.numpy_function(logging_failure, [x], tf.float32), [1])
    )
    with pytest.raises(UsageError):
        compare_outputs(np.abs, np.abs, inputs=dataset)
    os.write(2, b"later")
    log = capfd.readouterr().err
    assert "secret" not in log and log.endswith("later")
