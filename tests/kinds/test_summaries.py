"""`show` gives the parameters and inputs that the library which loads the model gives."""

import math

import pytest

from tests.kind_files import PUBLIC, model_at
from tests.support import REAL

pytestmark = pytest.mark.sweep
tf = pytest.importorskip("tensorflow")


def facts(path):
    summary = model_at(path).summary()
    return summary.parameters, {spec.name: spec.shape for spec in summary.inputs}


def of_keras(model):
    names = getattr(model, "input_names", None) or [x._keras_history[0].name for x in model.inputs]
    return model.count_params(), {
        n: tuple(x.shape) for n, x in zip(names, model.inputs, strict=True)
    }


def test_the_zoo(tmp_path):
    from tests.zoo import layers

    for name, export in layers.MODELS.items():
        line, build = export.args
        model = build(layers.LINES[line])
        for suffix in (".keras", ".h5")[: 1 if "text" in name else 2]:
            model.save(tmp_path / f"{name}{suffix}")
            assert facts(tmp_path / f"{name}{suffix}") == of_keras(model), name + suffix
        export(str(tmp_path / name))
        assert facts(tmp_path / name) == of_keras(model), name


@pytest.mark.parametrize(
    "path", sorted([*PUBLIC.glob("*/*.keras"), *PUBLIC.glob("*/*.h*5")]), ids=str
)
def test_a_public_keras_file(path, keras2, keras3):
    for keras in (keras3, keras2):
        try:
            model = keras.models.load_model(path, compile=False)
        except Exception:
            continue
        parameters, inputs = of_keras(model)
        assert facts(path) == (parameters, inputs)
        return
    pytest.skip("no Keras loads it")


@pytest.mark.parametrize("path", sorted(REAL.glob("*/saved_model.pb")), ids=str)
def test_a_public_saved_model(path):
    try:
        loaded = tf.saved_model.load(str(path.parent))
        function = loaded.signatures["serving_default"]
    except Exception:
        pytest.skip("TensorFlow does not load it, or it has no default signature")
    parameters, inputs = facts(path.parent)
    assert sorted(inputs) == sorted(function.structured_input_signature[1])
    assert parameters == sum(math.prod(variable.shape) for variable in function.variables)
