"""What a library writes straight to standard error may quote the user's rows."""

import os
import time

import numpy as np
import pytest

from tf_fingerprint_ext import compare_outputs, probe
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


@pytest.mark.parametrize("job", ["compare", "probe", "undecided"])
def test_a_dataset_that_works_ahead_logs_nothing(capfd, tmp_path, job):
    def logging_row(index):
        time.sleep(0.005)
        os.write(2, b"secret")
        return np.float32([index])

    rows = tf.data.Dataset.range(12).map(
        lambda index: tf.reshape(tf.numpy_function(logging_row, [index], tf.float32), [1])
    )
    dataset = rows.batch(2).prefetch(6)
    if job == "compare":
        assert compare_outputs(np.abs, np.abs, inputs=dataset)
    elif job == "probe":
        probe(np.abs, tmp_path / "probe.npz", inputs=dataset)
    else:
        assert compare_outputs(logging_failure, np.abs, inputs=dataset).verdict == "undecided"
    time.sleep(0.1)  # A thread that was left running would log by now.
    assert "secret" not in capfd.readouterr().err
