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
    # Keras 3 can give an input of a file of Keras 2 another name and one more dimension.
    for keras in (keras2, keras3):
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
    # The structured signature has the names as Python arguments, with `_` for `/`.
    assert sorted(inputs) == sorted(function._arg_keywords)
    assert parameters == sum(map(math.prod, variable_shapes(loaded.signatures.values())))


def variable_shapes(signatures):
    """Of all that any signature uses. A function lists no reference variables of TensorFlow 1."""
    shapes = {}
    for function in signatures:
        shapes |= {id(variable): variable.shape for variable in function.variables}
        older = (op for op in function.graph.get_operations() if op.type == "VariableV2")
        shapes |= {op.name: op.outputs[0].shape for op in older}
    return shapes.values()
