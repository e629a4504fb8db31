"""The tables behind the IDs of Keras files are frozen. If a test here fails, change them back."""

import hashlib

from tf_fingerprint_ext.scheme import keras_classes, keras_config, keras_names, other_ids


def test_the_listed_classes_are_those_of_the_release():
    names = sorted(keras_classes.LISTED)
    assert len(names) == 296
    assert hashlib.sha256(" ".join(names).encode()).hexdigest() == (
        "1241a2f1eff939d684742fb5dff0836a7882b77c83e24ed739ea5040fb9630a6"
    )


def test_the_short_tables_are_these():
    optimizers = "Adadelta Adafactor Adagrad Adam AdamW Adamax Ftrl Lion Nadam RMSprop SGD"
    assert sorted(keras_classes._ALIASES) == [f"Custom>{name}" for name in optimizers.split()]
    matchers = ["DTypePolicyMap", "MultiOptimizer", "Muon", "OptimizerMap"]
    assert sorted(keras_classes.MATCH_PATHS) == matchers
    assert keras_classes.PACKAGES == ("keras", "tf_keras")
    assert keras_config._PLAIN_KEYS == ("class_name", "module", "registered_name")
    assert keras_config._POLICIES == ("DTypePolicy", "FloatDTypePolicy", "Policy")
    assert keras_config.OPTIMIZER_KEYS == ("optimizer", "optimizer_config")
    assert keras_config._INPUT_SETTINGS == ("batch_shape", "batch_input_shape")


def test_the_patterns_are_these():
    assert keras_config._STATELESS.pattern == (
        r"(tf_)?keras\.(initializers|regularizers|constraints)"
    )
    assert keras_names._COUNTED.pattern == r"(.*)_([0-9]{1,9})"
    assert keras_names._CLONE.pattern == r"keras_tensor(_[0-9]{1,9})?(CLONE)?"
    assert keras_names._FROM_ANY_CLASS.pattern == (
        r"_*[0-9]*[a-z][a-z0-9]*(_+[0-9]*[a-z][a-z0-9]*)*(_[1-9][0-9]{0,8})?"
    )
    assert keras_names._PREPROCESSOR.pattern == (
        r"(float(_rescaled|_normalized|_discretized)?|(integer|string)_(categorical|hashed))"
        r"(_[0-9]{1,9})?_preprocessor"
    )
    assert other_ids._COUNTER.pattern == rb"_([0-9]{1,9})(?=[_/]|\Z)"
