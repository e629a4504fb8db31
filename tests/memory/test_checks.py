"""The checks of the model in memory, on Keras 2 and 3 and for checkpoints."""

import json
import shutil

import h5py
import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tf_fingerprint_ext.memory.verify_loaded import verify_loaded


def chain(k, *layers, width=3):
    h = x = k.Input((width,), name="x")
    for layer in layers:
        h = layer(h)
    return k.Model(x, h, name="m")


def denses(k, *names, last=3, **options):
    sizes = [3] * (len(names) - 1) + [last]
    options = {"bias_initializer": "random_normal", **options}
    pairs = zip(sizes, names, strict=True)
    return chain(k, *(k.layers.Dense(size, name=name, **options) for size, name in pairs))


def warnings_in(caplog):
    lines = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    return [line for line in lines if line.startswith("tf_fingerprint_ext")]


def causes(report):
    assert {problem.kind for problem in report.problems} <= {"weights-differ"}
    return [problem.cause for problem in report.problems]


def legacy_file(model, path):
    model.save(str(path))
    return str(path)


@pytest.fixture
def hiding(keras3):
    class Block(keras3.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self._layers = [keras3.layers.Dense(3, name=name) for name in "ab"]

        def build(self, shape):
            for layer in self._layers:
                layer.build(shape)

        def call(self, x):
            return self._layers[1](self._layers[0](x))

    with keras3.saving.custom_object_scope({"Block": Block}):
        yield chain(keras3, Block(name="block"), keras3.layers.Dense(1, name="y"))


@pytest.mark.parametrize("name", ["m.keras", "m.weights.h5"])
def test_a_save_that_leaves_weights_out(hiding, tmp_path, caplog, name):
    path = tmp_path / name
    save = hiding.save if name == "m.keras" else hiding.save_weights
    path.write_bytes(b"the earlier model")
    with tfe.install(), pytest.raises(tfe.FingerprintMismatchError) as raised:
        save(path)
    assert [problem.kind for problem in raised.value.problems] == ["weights-differ", "not-saved"]
    text = str(raised.value)
    assert f"{name} lacks 4 weights of the model" in text
    assert "b/kernel'" in text and "'Block' keeps layers in `self._layers`" in text
    assert path.read_bytes() == b"the earlier model"
    (kept,) = tmp_path.glob(f"incomplete-*/{name}")
    assert text.endswith(str(kept)) and not tfe.verify(kept)
    assert len(causes(verify_loaded(hiding, against=kept))) == 4
    with tfe.install(), tfe.mode("warn"):
        save(path)
    assert f"{name} lacks 4 weights" in caplog.text and not tfe.verify(path, strict=True)
    assert tfe.compute_fingerprint(path) == tfe.compute_fingerprint(kept)


def test_a_load_that_leaves_weights_out(keras3, hiding, tmp_path, caplog, monkeypatch):
    path = tmp_path / "m.keras"
    hiding.save(path)
    saved = tfe.write_fingerprint(path)
    with pytest.raises(tfe.FingerprintMismatchError, match="did not restore 4 weights"):
        tfe.load_model(path)
    with tfe.mode("warn"):
        loaded = tfe.load_model(path)
    assert loaded.fingerprint is None and "did not restore 4 weights" in caplog.text
    assert len(causes(verify_loaded(loaded))) == 4
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(tmp_path / "log"))
    with tfe.mode("off"), pytest.raises(tfe.FingerprintMismatchError, match="_layers"):
        tfe.load_model(path, expect=saved.pin)
    with tfe.mode("strict"), pytest.raises(tfe.FingerprintMismatchError, match="_layers"):
        tfe.load_model(path)
    with (
        tfe.install(approved=[saved.pin], keras_files=True),
        pytest.raises(tfe.FingerprintMismatchError, match="_layers"),
    ):
        keras3.saving.load_model(path)
    lines = (tmp_path / "log").read_text().splitlines()
    assert [json.loads(line)["event"] for line in lines] == ["refused"] * 3


def test_what_may_be_a_constant_only_warns(keras3, tmp_path, caplog):
    class Scale(keras3.layers.Layer):
        def build(self, shape):
            self.factor = tf.Variable(2.0, trainable=False)

        def call(self, x):
            return x * self.factor

    with tfe.mode("strict"):
        saved = tfe.save_model(chain(keras3, Scale(name="scale")), tmp_path / "m.keras")
        loaded = tfe.load_model(tmp_path / "m.keras", custom_objects={"Scale": Scale})
    assert loaded.fingerprint == saved
    assert "did not restore 1 weight of the model: 'scale/factor'" in caplog.text
    assert "Keras 3 does not save a `tf.Variable`" in caplog.text


def test_a_layer_with_a_format_of_its_own(keras, tmp_path):
    class Flipped(keras.layers.Dense):
        def save_own_variables(self, store):
            store["flat"] = self.kernel.numpy().ravel()

        def load_own_variables(self, store):
            self.kernel.assign(store["flat"][...].reshape(3, 2))

    with tfe.mode("strict"):
        saved = tfe.save_model(chain(keras, Flipped(2, use_bias=False)), tmp_path / "m.keras")
        loaded = tfe.load_model(tmp_path / "m.keras", custom_objects={"Flipped": Flipped})
    assert loaded.fingerprint == saved and verify_loaded(loaded).ok


@pytest.mark.parametrize("trainable", [True, False])
def test_by_name_that_matches_nothing(keras, tmp_path, caplog, trainable):
    if keras.__version__ == "3.0.0":
        pytest.skip("this Keras fails on every load by name")
    path = legacy_file(denses(keras, "a", "b"), tmp_path / "m.h5")
    model = denses(keras, "c", "d", trainable=trainable)
    with tfe.install(keras_files=True), tfe.mode("warn"):
        model.load_weights(path, by_name=True)
    assert model.fingerprint is None
    assert "did not restore 4 weights of the model: 'c/kernel', 'c/bias'" in caplog.text
    assert "`by_name=True` skips" in caplog.text
    with tfe.install(), pytest.raises(tfe.FingerprintMismatchError, match="`by_name=True` skips"):
        model.load_weights(path, by_name=True)


@pytest.mark.parametrize("names", ["ac", "a"])
def test_by_name_that_matches_a_part(keras, tmp_path, caplog, names):
    if keras.__version__ == "3.0.0":
        pytest.skip("this Keras fails on every load by name")
    path = legacy_file(denses(keras, "a", "b"), tmp_path / "m.h5")
    model = denses(keras, *names)
    with tfe.install():
        model.load_weights(path, by_name=True)
    assert model.fingerprint is None and "gets no fingerprint" in caplog.text


def test_skip_mismatch_never_raises_and_keeps_the_parent(keras, tmp_path, caplog):
    saved = tfe.save_model(denses(keras, "a", "b"), tmp_path / "m.keras")
    model, whole = denses(keras, "a", "b", last=2), denses(keras, "a", "b")
    with tfe.install(keras_files=True), tfe.mode("strict"):
        whole.load_weights(str(tmp_path / "m.keras"), skip_mismatch=True)
        assert whole.fingerprint == saved and not warnings_in(caplog)
        model.load_weights(str(tmp_path / "m.keras"), skip_mismatch=True)
    assert model.fingerprint is None
    assert "2 weights of the model: 'b/kernel', 'b/bias'. `skip_mismatch=True`" in caplog.text
    assert causes(verify_loaded(model)) == [
        "has the weight 'b/kernel', which did not come from the load",
        "has the weight 'b/bias', which did not come from the load",
    ]
    assert tfe.save_model(model, tmp_path / "tuned.keras").parents == (saved.id,)


def test_a_cast_is_a_restore(keras, tmp_path, caplog):
    path = legacy_file(denses(keras, "a"), tmp_path / "m.h5")
    model = denses(keras, "a", dtype="float16")
    with tfe.install(keras_files=True):
        for _ in range(2):
            model.load_weights(path)
            assert model.fingerprint == tfe.compute_fingerprint(path)
    assert not warnings_in(caplog) and verify_loaded(model, against=path).ok


def test_a_cudnn_layout_is_a_restore(keras2, tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", str(int(keras2.__name__ == "tf_keras")))
    model = keras2.Sequential([keras2.layers.LSTM(2, input_shape=(1, 3), name="rnn", unroll=True)])
    path = legacy_file(model, tmp_path / "m.h5")
    with h5py.File(path, "r+") as file:
        group = file["model_weights/rnn"]
        bias = group.attrs["weight_names"][2]
        del group[bias]
        group[bias] = np.arange(16, dtype="float32")
    found = tfe.compute_fingerprint(path)
    loaded = tfe.load_model(path, expect=found.pin)
    assert loaded.get_weights()[2].tolist() == [8, 10, 12, 14, 16, 18, 20, 22]
    with tfe.install(keras_files=True):
        for _ in range(2):
            model.load_weights(path)
            assert model.fingerprint == loaded.fingerprint == found
    assert not warnings_in(caplog)


def test_freezing_a_nested_model_reorders_a_legacy_file(keras, tmp_path, caplog):
    if keras.__version__ == "3.0.0":
        pytest.skip("this Keras cannot save the nested model to a legacy file")

    def build():
        inner = keras.Sequential([keras.Input((3,)), *(keras.layers.Dense(3) for _ in "ab")])
        return chain(keras, inner), inner

    path = legacy_file(build()[0], tmp_path / "m.h5")
    model, inner = build()
    with tfe.install(keras_files=True):
        model.load_weights(path)
        assert model.fingerprint and not warnings_in(caplog)
        inner.layers[0].trainable = False
        assert verify_loaded(model, against=path).ok
        with pytest.raises(tfe.FingerprintMismatchError, match="binds weights by position"):
            model.load_weights(path)
    assert model.fingerprint is None
    assert len(causes(verify_loaded(model, against=path))) == 2


def test_a_legacy_model_whose_layers_are_stored_in_another_order(keras, tmp_path):
    path = legacy_file(denses(keras, "a", "b"), tmp_path / "m.h5")
    with h5py.File(path, "r+") as file:
        file["model_weights"].attrs["layer_names"] = [b"x", b"b", b"a"]
    with pytest.raises(tfe.FingerprintMismatchError, match="'b' goes to 'a', 'a' goes to 'b'"):
        tfe.load_model(path)


def test_legacy_layers_of_other_names(keras, tmp_path, caplog):
    path = legacy_file(denses(keras, "a", "b", "c"), tmp_path / "m.h5")
    swapped, swapped_and_renamed = denses(keras, "b", "a", "c"), denses(keras, "b", "a", "head")
    renamed = denses(keras, "a", "head", "c")
    with tfe.install(keras_files=True):
        for model in (swapped, swapped_and_renamed):
            with pytest.raises(tfe.FingerprintMismatchError, match="'a' goes to 'b', 'b' goes to"):
                model.load_weights(path)
            assert model.fingerprint is None and not verify_loaded(model)
        renamed.load_weights(path)
    assert "differ: 'b' goes to 'head'." in caplog.text and renamed.fingerprint


def test_save_weights_leaves_a_vocabulary_out(keras, tmp_path, caplog):
    learned = keras.layers.IntegerLookup(name="learned")
    learned.set_vocabulary([5, 6])
    given = keras.layers.IntegerLookup(vocabulary=[1, 2], name="given")
    x = keras.Input((1,), dtype="int64")
    model = keras.Model(x, keras.layers.Embedding(3, 2)(given(learned(x))))
    with tfe.install(keras_files=True), tfe.mode("strict"):
        model.save(str(tmp_path / "m.keras"))
        assert "vocabulary of" not in caplog.text
        model.save_weights(str(tmp_path / "m.weights.h5"))
    assert "does not hold the vocabulary of 'learned'." in caplog.text


def test_a_checkpoint_that_restores_a_part(tmp_path, caplog, other):
    path = tf.train.Checkpoint(a=tf.Variable(1.0)).save(str(tmp_path / "c"))
    loaded = tfe.load(other)
    own = tf.train.Checkpoint(net=loaded).save(str(tmp_path / "own"))
    with tfe.install():
        tf.train.Checkpoint(a=tf.Variable(0.0), step=tf.Variable(0)).restore(path)
        tf.train.Checkpoint(net=loaded).restore(own)
        assert not warnings_in(caplog) and loaded.fingerprint is None
        tf.train.Checkpoint(a=tf.Variable(0.0), b=tf.Variable(0.0)).restore(path)
    assert "c-1 did not restore 1 weight of the model: 'b'." in caplog.text


def test_a_keras_model_in_a_checkpoint(keras, tmp_path, caplog):
    model = denses(keras, "a")
    path = tf.train.Checkpoint(model).save(str(tmp_path / "c"))
    with tfe.install(keras_files=True):
        tf.train.Checkpoint(denses(keras, "a")).restore(path)
        assert not warnings_in(caplog) and verify_loaded(model, against=path).ok
        with pytest.raises(tfe.FingerprintMismatchError, match="did not restore 2 weights"):
            tf.train.Checkpoint(net=denses(keras, "a")).restore(path)


def test_keras2_weights_from_a_checkpoint(keras2, tmp_path, caplog):
    denses(keras2, "a").save_weights(path := str(tmp_path / "c"))
    same, longer = denses(keras2, "a"), denses(keras2, "a", "b")
    unbuilt = keras2.Sequential([keras2.layers.Dense(3)])
    with tfe.install(keras_files=True):
        for model in (same, longer, unbuilt):
            model.load_weights(path).expect_partial()
    assert same.fingerprint == tfe.compute_fingerprint(path)
    assert longer.fingerprint is None and unbuilt.fingerprint is None
    assert caplog.text.count("did not restore 2 weights of the model: 'b/kernel', 'b/bias'") == 1


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_verify_a_keras_model(keras, tmp_path, name):
    saved = tfe.save_model(denses(keras, "a", "b"), tmp_path / name)
    model = tfe.load_model(tmp_path / name)
    copy = (tmp_path / name).rename(tmp_path / f"moved-{name}")
    for report in (verify_loaded(model), verify_loaded(model, against=copy)):
        assert report.ok and not report.partial and report.fingerprint == saved
    a, a_bias, b, b_bias = model.get_weights()
    model.set_weights([b, a_bias, a, b_bias])
    assert causes(verify_loaded(model)) == [
        f"has the weight '{layer}/kernel', which has changed since the load" for layer in "ab"
    ]
    assert causes(verify_loaded(model, against=copy)) == [
        f"has the weight '{layer}/kernel', which the file holds otherwise" for layer in "ab"
    ]


@pytest.mark.parametrize("pinned", [False, True])
def test_verify_a_saved_model(tmp_path, pinned):
    module = tf.Module()
    module.a, module.b = tf.Variable([1.0, 2.0]), tf.Variable([3.0, 4.0])
    module.words, module.half = tf.Variable(["x", "yz"]), tf.Variable(tf.ones(2, tf.bfloat16))
    module.large = tf.Variable(tf.range(2_500_001, dtype=tf.float32))
    saved = tfe.save(module, tmp_path / "m")
    assert verify_loaded(module, against=tmp_path / "m").ok
    loaded = tfe.load(tmp_path / "m", **({"expect": saved.pin} if pinned else {}))
    shutil.rmtree(tmp_path / "m")
    assert verify_loaded(loaded).ok and verify_loaded(loaded).fingerprint == saved
    loaded.a.assign([3.0, 4.0])
    loaded.b.assign([1.0, 2.0])
    loaded.words.assign(["xy", "z"])
    loaded.large[-1].assign(0.0)
    assert causes(verify_loaded(loaded)) == [
        f"has the weight '{name}', which has changed since the load"
        for name in ("a", "b", "words", "large")
    ]


def test_verify_loaded_with_bad_input(other, tmp_path):
    with pytest.raises(tfe.FingerprintError, match="No checked load"):
        verify_loaded(modules.affine())
    with pytest.raises(tfe.FingerprintError, match="of the type 'str'"):
        verify_loaded("path", against=other)
    with pytest.raises(tfe.FingerprintError, match="no weights that can be read"):
        verify_loaded(tf.Module(), against=other)
    for against in (None, tmp_path / "absent"):
        with pytest.raises(tfe.FingerprintError):
            verify_loaded(modules.affine(), against=against)


def adapted(model):
    model.layers[1].enable_lora(2)
    factor = model.layers[1].lora_kernel_b
    factor.assign(np.ones(factor.shape, "float32"))


VARIANTS = {
    "mixed": lambda model: None,
    "lora": adapted,
    "int8": lambda model: model.quantize("int8"),
    "int8 lora": lambda model: (model.quantize("int8"), adapted(model)),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_false_alarm_for_converted_weights(keras3, tmp_path, caplog, variant):
    if variant != "mixed" and not hasattr(keras3.Model, "quantize"):
        pytest.skip("This Keras has no quantization.")
    model = denses(keras3, "a", "b", dtype="mixed_float16" if variant == "mixed" else None)
    VARIANTS[variant](model)
    with tfe.mode("strict"):
        saved = tfe.save_model(model, tmp_path / "m.keras")
        loaded = tfe.load_model(tmp_path / "m.keras")
    assert loaded.fingerprint == saved and not warnings_in(caplog)
    for each in (model, loaded):
        assert verify_loaded(each, against=tmp_path / "m.keras").ok


def test_a_failed_load_says_what_the_file_is(keras, tmp_path, caplog):
    denses(keras, "a").save_weights(path := str(tmp_path / "m.weights.h5"))
    with pytest.raises(ValueError) as plain:
        keras.models.load_model(path)
    with pytest.raises(ValueError) as checked:
        tfe.load_model(path)
    assert str(checked.value).split(" at ")[0] == str(plain.value).split(" at ")[0]
    assert "The load failed." in caplog.text and "It has 12 parameters." in caplog.text


def test_a_failed_load_weights_ends_the_fingerprint(keras, tmp_path):
    tfe.save_model(denses(keras, "a", "b"), tmp_path / "m.keras")
    path = legacy_file(denses(keras, "a", "b", last=2), tmp_path / "other.h5")
    model = tfe.load_model(tmp_path / "m.keras")
    with tfe.install(keras_files=True), pytest.raises(ValueError):
        model.load_weights(path)
    assert model.fingerprint is None


@pytest.fixture
def nested(keras, tmp_path):
    """A loaded model around a loaded one, each with a fingerprint."""
    inner, outer = tmp_path / "inner.weights.h5", tmp_path / "outer.weights.h5"
    model = chain(keras, denses(keras, "a"), keras.layers.Dense(2, name="head"))
    model.save_weights(str(outer))
    model.layers[1].save_weights(str(inner))
    with tfe.install(keras_files=True):
        model.load_weights(str(outer))
        model.layers[1].load_weights(str(inner))
        assert model.fingerprint and model.layers[1].fingerprint
        yield model


def test_new_weights_in_a_part_end_the_fingerprint_of_the_whole(keras, nested, tmp_path):
    denses(keras, "a").save_weights(str(tmp_path / "new.weights.h5"))
    nested.layers[1].load_weights(str(tmp_path / "new.weights.h5"))
    assert nested.fingerprint is None and nested.layers[1].fingerprint


def test_new_weights_in_the_whole_end_the_fingerprint_of_a_part(keras, nested, tmp_path):
    other = chain(keras, denses(keras, "a"), keras.layers.Dense(2, name="head"))
    other.save_weights(str(tmp_path / "new.weights.h5"))
    nested.load_weights(str(tmp_path / "new.weights.h5"))
    assert nested.fingerprint and nested.layers[1].fingerprint is None


def test_a_restore_into_a_layer_ends_the_fingerprint_of_its_model(nested, tmp_path):
    checkpoint = tf.train.Checkpoint(head=nested.layers[2])
    checkpoint.read(checkpoint.write(str(tmp_path / "head")))
    assert nested.fingerprint is None and nested.layers[1].fingerprint


def test_variables_that_keras_3_misses_in_a_list_or_a_module(keras3, tmp_path):
    class Holder(keras3.layers.Layer):
        def build(self, shape):
            self.scales, self.part = [tf.Variable(2.0)], tf.Module()
            self.part.shift = tf.Variable(3.0)

        def call(self, x):
            return x * self.scales[0] + self.part.shift

    with pytest.raises(tfe.FingerprintMismatchError, match="'holder/scales', 'holder/part'"):
        tfe.save_model(chain(keras3, Holder(name="holder")), tmp_path / "m.keras")


def test_layers_that_a_config_forgets_are_named(keras, tmp_path):
    class Stack(keras.layers.Layer):
        def __init__(self, depth=1, **options):
            super().__init__(**options)
            self.steps = [keras.layers.Dense(3) for _ in range(depth)]

        def get_config(self):
            return {"name": self.name}

        def call(self, x):
            for step in self.steps:
                x = step(x)
            return x

    saved = tfe.save_model(chain(keras, Stack(1)), path := tmp_path / "m.keras")
    assert tfe.load_model(path, custom_objects={"Stack": Stack}).fingerprint == saved
    tfe.save_model(chain(keras, Stack(2)), path)
    with pytest.raises(tfe.FingerprintMismatchError, match=r"dense_1/kernel.* has no variable for"):
        tfe.load_model(path, custom_objects={"Stack": Stack})
