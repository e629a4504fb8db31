"""No false alarm from the checks in memory, on the zoo and on the public files that load."""

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import zoo
from tests.memory import custom_models as custom
from tests.zoo import layers
from tf_fingerprint_ext.memory.verify_loaded import verify_loaded

pytestmark = pytest.mark.sweep


def alarms(caplog):
    signs = ("of the model: ", "gets no fingerprint", "not checked", "by position", "`against=`")
    lines = [line for line in caplog.messages if "sets them to constants" not in line]
    return [line for line in lines if any(sign in line for sign in signs)]


def differences(model, **options):
    """A model without weights has none, though it does not pass."""
    problems = verify_loaded(model, **options).problems
    return [problem for problem in problems if problem.kind != "not-compared"]


def require_sound(loaded, path, caplog, has_constants=False):
    assert not alarms(caplog) and tfe.fingerprint_of(loaded)
    assert has_constants or "sets them to constants" not in caplog.text
    assert differences(loaded) == []
    assert differences(loaded, against=path) == []


def tf_idf(k):
    words = k.layers.TextVectorization(output_mode="tf_idf")
    words.adapt(["a b", "b c"])
    return layers.chain(k, (1,), words, dtype="string")


def stateful(k):
    x = k.Input(batch_size=1, shape=(3, 2))
    return k.Model(x, k.layers.Bidirectional(k.layers.GRU(2, stateful=True))(x))


def normalized(k):
    step = k.layers.Normalization()
    step.adapt(tf.constant([[1.0, 2.0], [3.0, 5.0]]))
    return layers.chain(k, (2,), step, k.layers.Dense(2, dtype="mixed_bfloat16"))


def quantized_with_lora(k):
    if not hasattr(k.Model, "quantize"):
        pytest.skip("This Keras has no quantization.")
    model = custom.around(k, k.layers.Dense(4), k.layers.Dense(4))
    model.layers[1].quantize("int8")
    model.layers[2].enable_lora(2)
    return model


BUILDS = [layers.mlp, layers.convnet, layers.lstm, layers.attention, layers.text]
BUILDS += [layers.two_towers, layers.trained, tf_idf, stateful, normalized, quantized_with_lora]
BUILDS += [custom.built_in_build, custom.built_by_a_call, custom.with_state_of_training]
BUILDS += [custom.tied, custom.in_a_tuple, custom.fitted_with_a_constant, custom.with_extra_storage]


@pytest.mark.parametrize("build", BUILDS)
def test_keras_models(keras, build, tmp_path, caplog):
    model, path = build(keras), str(tmp_path / "m.keras")
    has_constants = build is custom.fitted_with_a_constant
    model.save(plain := str(tmp_path / "plain.keras"))
    with custom.registered(keras, model):
        load_or_skip(keras.models.load_model, plain)  # Some releases cannot read what they wrote.
        with tfe.install(keras_files=True), tfe.mode("strict"):
            model.save(path)
            assert differences(model, against=path) == []
            for compiles in (True, False):
                loaded = tfe.load_model(path, compile=compiles)
                require_sound(loaded, path, caplog, has_constants)
            loaded.load_weights(path)
            require_sound(loaded, path, caplog, has_constants)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_the_zoo(name, tmp_path, caplog):
    path = zoo.build(tmp_path, [name])[name]
    require_sound(load_or_skip(tfe.load, path), path, caplog)


def load_or_skip(load, path, **options):
    try:
        return load(path, **options)
    except tfe.FingerprintError:
        raise
    except Exception:
        pytest.skip("The library cannot load it.")


def each_that_loads(load, paths, caplog, **options):
    failures, loads = {}, 0
    for path in paths:
        caplog.clear()
        try:
            tfe.compute_fingerprint(path)
            loaded = load(path, **options)
        except Exception as error:
            if any(p.kind == "weights-differ" for p in getattr(error, "problems", ())):
                failures[str(path)] = str(error)[:500]
            continue
        loads += 1
        try:
            require_sound(loaded, path, caplog)
        except (AssertionError, tfe.FingerprintError) as error:
            failures[str(path)] = str(error)[:500]
    print(f"{loads} of {len(paths)} load, with {len(failures)} alarms:", failures)
    assert loads and not failures


def test_public_keras_files(keras, real, caplog):
    files = (real.parent / "files").rglob("*")
    paths = sorted(path for path in files if path.suffix in (".keras", ".h5", ".hdf5"))
    each_that_loads(tfe.load_model, paths, caplog, compile=False)


def test_public_saved_models(real, caplog):
    paths = sorted(path.parent for path in real.rglob("saved_model.pb"))
    each_that_loads(tfe.load, paths, caplog)
