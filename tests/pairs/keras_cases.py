"""Pairs of .keras files, HDF5 files and checkpoints. The labels are model-labelled."""

import json
import shutil
import zipfile

import h5py
import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.integration.forking import forked
from tests.kind_files import edited_config, edited_weights, members, zipped
from tests.pairs import keras_kit as kit
from tests.pairs.keras_kit import ROWS, filled, load, pair, predict, saved, stack

SAME, DIFFERENT = True, False
WORDS = tf.constant([["dense"], ["dense_1"], ["cat"], ["dog"], ["softmax"], ["owl"]])


def weights_of(keras, path):
    return load(keras, path).get_weights()


def into_stack(keras, path):
    model = stack(keras)
    model.set_weights([np.zeros_like(values) for values in model.get_weights()])
    model.load_weights(str(path))
    return model.get_weights()


def twice(keras, folder, suffix=".keras", build=stack):
    return saved(folder, suffix, build(keras), build(keras))


def merged(keras, swap=False):
    layers = keras.layers
    source = keras.Input((4,))
    left, right = layers.Dense(4), layers.Dense(4, activation="tanh")
    sides = [left(source), right(source)]
    model = keras.Model(source, layers.Subtract()(sides[::-1] if swap else sides))
    return filled(model, [left, right])


def wrapped(keras):
    """Nested models, wrappers, a cell and an operator, which all get names from counters."""
    layers = keras.layers
    source = keras.Input((4,))
    steps = layers.TimeDistributed(layers.Dense(2))(layers.Reshape((2, 2))(source))
    state = layers.RNN(layers.SimpleRNNCell(4))(steps)
    return filled(keras.Model(source, stack(keras)(state) + source))


def compiled(keras, rate=0.5, loss="mean_squared_error"):
    model = stack(keras)
    model.compile(keras.optimizers.SGD(rate), loss, metrics=[keras.metrics.Precision()])
    return model


def training_settings(keras, path):
    model = load(keras, path)
    return [model(ROWS), model.optimizer.learning_rate.numpy(), model.loss == "mean_squared_error"]


def lookup(keras, words, in_asset=False):
    layer = keras.layers.StringLookup(vocabulary=None if in_asset else words)
    if in_asset:
        layer.adapt([word for i, word in enumerate(words) for _ in range(len(words) - i)])
    source = keras.Input((1,), dtype="string")
    numbers = keras.layers.Flatten()(keras.layers.Embedding(8, 2)(layer(source)))
    model = keras.Model(source, keras.layers.Dense(2)(numbers))
    return filled(model, model.layers[2:])


# Pairs that are the same.


@pair(SAME)
def rebuilt_after_other_models(keras, folder):
    return twice(keras, folder)


@pair(SAME)
def rebuilt_functional(keras, folder):
    return twice(keras, folder, build=merged)


@pair(SAME)
def rebuilt_with_wrappers(keras, folder):
    return twice(keras, folder, build=wrapped)


@pair(SAME)
def rebuilt_bidirectional(keras, folder):
    if keras.__version__.startswith("3.0."):
        pytest.skip("this Keras cannot load its own Bidirectional layer")

    def build(keras):
        layers = [keras.layers.Reshape((2, 2)), keras.layers.Bidirectional(keras.layers.GRU(2))]
        return filled(keras.Sequential([keras.Input((4,)), *layers]))

    return twice(keras, folder, build=build)


@pair(SAME, training_settings)
def rebuilt_and_compiled(keras, folder):
    return twice(keras, folder, build=compiled)


@pair(SAME, predict(WORDS))
def rebuilt_with_a_word_that_names_a_layer(keras, folder):
    first = lookup(keras, ["cat"])
    words = [layer.name for layer in first.layers[1:]]
    paths = saved(folder, ".keras", first, lookup(keras, ["cat"]))
    for path in paths:
        with edited_config(path) as config:
            config["config"]["layers"][1]["config"].update(vocabulary=words, vocabulary_size=5)
    return paths


@pair(SAME)
def another_process(keras, folder):
    module = "tf_keras" if keras.__name__.startswith("tf_keras") else "keras"
    code = (
        f"import sys, {module} as keras; from tests.pairs.keras_kit import stack;"
        "stack(keras).save(sys.argv[1])"
    )
    other = folder / "other.keras"
    forked(code, other)
    return [*saved(folder, ".keras", stack(keras)), other]


@pair(SAME)
def another_date(keras, folder):
    (path,) = saved(folder, ".keras", stack(keras))
    metadata = json.dumps({"keras_version": "3.99.0", "date_saved": "2001-02-03@04:05:06"})
    return path, zipped(folder / "b.keras", {**members(path), "metadata.json": metadata})


@pair(SAME)
def zipped_again(keras, folder):
    (path,) = saved(folder, ".keras", stack(keras))
    contents = {"__MACOSX/": b"", "__MACOSX/._config.json": b"x", **members(path)}
    return path, zipped(folder / "b.keras", dict(reversed(contents.items())), 8)


@pair(SAME)
def zipped_again_with_bzip2(keras, folder):
    (path,) = saved(folder, ".keras", stack(keras))
    return path, zipped(folder / "b.keras", members(path), zipfile.ZIP_BZIP2)


@pair(SAME)
def recorded(keras, folder):
    (path,) = saved(folder, ".keras", stack(keras))
    copy = shutil.copy(path, folder / "b.keras")
    tfe.write_fingerprint(copy)
    return path, copy


@pair(SAME, predict(WORDS))
def zipped_again_with_folders(keras, folder):
    (path,) = saved(folder, ".keras", lookup(keras, ["cat", "dog"], in_asset=True))
    shutil.unpack_archive(path, folder / "open", "zip")
    again = shutil.make_archive(folder / "again", "zip", folder / "open")
    return path, shutil.move(again, folder / "b.keras")


@pair(SAME, lines=(3,))
def unzipped(keras, folder):
    if not hasattr(keras.src.saving.saving_lib, "_load_model_from_dir"):
        pytest.skip("this Keras cannot load a folder")
    (path,) = saved(folder, ".keras", stack(keras))
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder / "open")
    return path, folder / "open"


@pair(SAME)
def hidden_layer_renamed(keras, folder):
    models = [stack(keras, names=("x", name, "y")) for name in ("hidden", "middle")]
    return saved(folder, ".keras", *models)


@pair(SAME)
def config_formatted_again(keras, folder):
    (path,) = saved(folder, ".keras", merged(keras))
    contents = members(path)
    config = json.dumps(json.loads(contents["config.json"]), indent=2, sort_keys=True)
    return path, zipped(folder / "b.keras", {**contents, "config.json": config})


@pair(SAME)
def datasets_compressed(keras, folder):
    paths = twice(keras, folder)
    with edited_weights(paths[1]) as file:
        kit.stored_again(file, chunks=(3, 2), compression="gzip", shuffle=True)
    return paths


@pair(SAME)
def hdf5_rebuilt(keras, folder):
    return twice(keras, folder, ".h5", merged)


@pair(SAME)
def hdf5_list_in_chunks(keras, folder):
    paths = twice(keras, folder, ".h5")
    with h5py.File(paths[1], "r+") as file:
        attributes = file["model_weights"].attrs
        names = [name.encode() for name in attributes.pop("layer_names")]
        attributes["layer_names0"], attributes["layer_names1"] = names[:1], names[1:]
    return paths


@pair(SAME, into_stack)
def weights_rebuilt(keras, folder):
    return twice(keras, folder, ".weights.h5")


@pair(SAME, into_stack, lines=(3,))
def weights_sharded(keras, folder):
    if not hasattr(keras.src.saving.saving_lib, "ShardedH5IOStore"):
        pytest.skip("this Keras cannot shard weights")
    stack(keras).save_weights(str(folder / "b.weights.json"), max_shard_size=100 / 2**30)
    return *saved(folder, ".weights.h5", stack(keras)), folder / "b.weights.json"


@pair(SAME, into_stack, lines=(2,))
def legacy_weights_rebuilt(keras, folder):
    for name in "ab":
        stack(keras).save_weights(str(folder / f"{name}.h5"))
    return folder / "a.h5", folder / "b.h5"


def restored(keras, path):
    model = stack(keras)
    model.set_weights([np.zeros_like(values) for values in model.get_weights()])
    tf.train.Checkpoint(layers=list(model.layers)).read(str(path)).expect_partial()
    return model.get_weights()


def checkpoints(folder, *models):
    paths = [folder / f"ckpt-{number}" for number in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        tf.train.Checkpoint(layers=list(model.layers)).write(str(path))
    return paths


@pair(SAME, restored)
def checkpoint_rebuilt(keras, folder):
    return checkpoints(folder, stack(keras), stack(keras))


# Pairs that differ.


@pair(DIFFERENT, says="activation relu -> tanh")
def activation(keras, folder):
    return saved(folder, ".keras", stack(keras), stack(keras, "tanh"))


@pair(DIFFERENT, says="activation relu -> tanh")
def hdf5_activation(keras, folder):
    return saved(folder, ".h5", stack(keras), stack(keras, "tanh"))


@pair(DIFFERENT)
def merge_swapped(keras, folder):
    return saved(folder, ".keras", merged(keras), merged(keras, swap=True))


@pair(DIFFERENT, predict([ROWS, 2 * ROWS]), says="inputs [a, b] -> [b, a]")
def merge_swapped_in_the_config(keras, folder):
    def build(swap):
        inputs = [keras.Input((4,), name=name) for name in "ab"]
        return keras.Model(inputs, keras.layers.Subtract()(inputs[::-1] if swap else inputs))

    return saved(folder, ".keras", build(False), build(True))


def after_changing_one_layer(keras, path):
    model = load(keras, path)
    model.layers[1].set_weights([np.eye(4), np.zeros(4)])
    return model(ROWS)


@pair(DIFFERENT, after_changing_one_layer, says="Dense layer added")
def shared_layer_or_two_copies(keras, folder):
    def build(share):
        source, first = keras.Input((4,)), keras.layers.Dense(4)
        second = first if share else keras.layers.Dense(4)
        model = keras.Model(source, second(first(source)))
        return filled(filled(model, [first]), [second])

    return saved(folder, ".keras", build(True), build(False))


@pair(DIFFERENT, predict(WORDS), says="vocabulary [cat, dog] -> [dog, cat]")
def vocabulary_order(keras, folder):
    return saved(folder, ".keras", lookup(keras, ["cat", "dog"]), lookup(keras, ["dog", "cat"]))


@pair(DIFFERENT, predict(WORDS), says="vocabulary.txt")
def vocabulary_order_in_an_asset(keras, folder):
    models = [lookup(keras, words, in_asset=True) for words in (["cat", "dog"], ["dog", "cat"])]
    return saved(folder, ".keras", *models)


@pair(DIFFERENT, predict(WORDS), says="vocabulary [dense] -> [dense_1]")
def vocabulary_word_that_names_a_layer(keras, folder):
    def build(name):
        source = keras.Input((1,), dtype="string")
        numbers = keras.layers.StringLookup(vocabulary=[name], name=name)(source)
        return keras.Model(source, keras.layers.Flatten()(numbers))

    return saved(folder, ".keras", build("dense"), build("dense_1"))


@pair(DIFFERENT, weights_of, says="kernel")
def one_bit_of_a_weight(keras, folder):
    paths = twice(keras, folder)
    with edited_weights(paths[1]) as file:
        kit.flip_bit(kit.datasets(file, (4, 4))[0])
    return paths


@pair(DIFFERENT, says="kernel")
def weights_exchanged(keras, folder):
    paths = twice(keras, folder)
    with edited_weights(paths[1]) as file:
        kit.exchange(*kit.datasets(file, (4, 4)))
    return paths


@pair(DIFFERENT, weights_of, says="kernel")
def hdf5_one_bit(keras, folder):
    paths = twice(keras, folder, ".h5")
    with h5py.File(paths[1], "r+") as file:
        kit.flip_bit(kit.datasets(file, (4, 4))[0])
    return paths


@pair(DIFFERENT, says="kernel")
def hdf5_layers_listed_in_another_order(keras, folder):
    paths = twice(keras, folder, ".h5")
    with h5py.File(paths[1], "r+") as file:
        attributes = file["model_weights"].attrs
        attributes["layer_names"] = [name.encode() for name in attributes["layer_names"]][::-1]
    return paths


@pair(DIFFERENT)
def hdf5_weights_listed_in_another_order(keras, folder):
    def build(keras):
        return filled(keras.Sequential([keras.Input((4,)), keras.layers.BatchNormalization()]))

    paths = twice(keras, folder, ".h5", build)
    with h5py.File(paths[1], "r+") as file:
        layer = file["model_weights"][file["model_weights"].attrs["layer_names"][-1]]
        layer.attrs["weight_names"] = [name.encode() for name in layer.attrs["weight_names"]][::-1]
    return paths


@pair(DIFFERENT, into_stack, says="kernel")
def weights_file_exchanged(keras, folder):
    paths = twice(keras, folder, ".weights.h5")
    with h5py.File(paths[1], "r+") as file:
        kit.exchange(*kit.datasets(file, (4, 4)))
    return paths


@pair(DIFFERENT, says="function")
def lambda_body(keras, folder):
    layers = keras.layers.Lambda(lambda x: x * 2), keras.layers.Lambda(lambda x: x * 3)
    models = [keras.Sequential([keras.Input((4,)), layer]) for layer in layers]
    return saved(folder, ".keras", *models)


@pair(DIFFERENT, says="3.0")
def constant_in_a_call(keras, folder):
    def build(factor):
        source = keras.Input((4,))
        return keras.Model(source, source * factor)

    return saved(folder, ".keras", build(2.0), build(3.0))


@pair(DIFFERENT, predict({"a": ROWS, "b": 2 * ROWS}), says="name")
def input_names_exchanged(keras, folder):
    def build(names):
        inputs = [keras.Input((4,), name=name) for name in names]
        return keras.Model(inputs, keras.layers.Subtract()(inputs))

    return saved(folder, ".keras", build("ab"), build("ba"))


def output_names(keras, path):
    return [ord(letter) for letter in load(keras, path).output_names[0]]


@pair(DIFFERENT, output_names, says="price -> score")
def output_renamed(keras, folder):
    def build(name):
        source = keras.Input((4,))
        return filled(keras.Model(source, keras.layers.Dense(1, name=name)(source)))

    return saved(folder, ".keras", build("price"), build("score"))


@pair(DIFFERENT, training_settings, says="learning_rate 0.5 -> 0.25")
def learning_rate(keras, folder):
    return saved(folder, ".keras", compiled(keras), compiled(keras, rate=0.25))


@pair(DIFFERENT, training_settings, says="mean_squared_error -> huber")
def loss(keras, folder):
    return saved(folder, ".keras", compiled(keras), compiled(keras, loss="huber"))


def picking_layer(keras):
    class Pick(keras.layers.Layer):
        def __init__(self, inner, pick, **kwargs):
            super().__init__(**kwargs)
            self.inner, self.pick = inner, pick

        def call(self, x):
            return self.inner.get_layer(self.pick)(x)

        def get_config(self):
            inner = keras.saving.serialize_keras_object(self.inner)
            return {**super().get_config(), "inner": inner, "pick": self.pick}

        @classmethod
        def from_config(cls, config):
            inner = keras.saving.deserialize_keras_object(config.pop("inner"))
            return cls(inner, **config)

    return Pick


def picked(keras, path):
    return keras.models.load_model(str(path), custom_objects={"Pick": picking_layer(keras)})(ROWS)


@pair(DIFFERENT, picked, says="name")
def custom_layer_picks_by_name(keras, folder):
    def build(names):
        hidden = [keras.layers.Dense(4, name=name) for name in (*names, "last")]
        inner = filled(keras.Sequential([keras.Input((4,)), *hidden]))
        return keras.Sequential([keras.Input((4,)), picking_layer(keras)(inner, "dense")])

    return saved(folder, ".keras", build(["dense", "dense_1"]), build(["dense_1", "dense"]))


@pair(DIFFERENT, restored, says="kernel")
def checkpoint_one_bit(keras, folder):
    changed = stack(keras)
    values = changed.get_weights()
    values[0].view("uint32").flat[0] ^= 1
    changed.set_weights(values)
    return checkpoints(folder, stack(keras), changed)


def tied_or_not(keras, path):
    variable = tf.Variable(0.0)
    tf.train.Checkpoint(b=variable).read(str(path)).expect_partial()
    return variable.numpy()


@pair(DIFFERENT, tied_or_not)
def checkpoint_with_a_second_name_for_a_variable(keras, folder):
    variable = tf.Variable(1.0)
    tf.train.Checkpoint(a=variable).write(str(folder / "a"))
    tf.train.Checkpoint(a=variable, b=variable).write(str(folder / "b"))
    return folder / "a", folder / "b"


def by_key(keras, path):
    return [tf.train.load_variable(str(path), key) for key in "ab"]


def tf1_checkpoint(path, **values):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        for name, value in values.items():
            tf.compat.v1.Variable(value, name=name)
        session.run(tf.compat.v1.global_variables_initializer())
        tf.compat.v1.train.Saver().save(session, str(path))
    return path


@pair(DIFFERENT, by_key)
def tf1_checkpoint_values_exchanged(keras, folder):
    return tf1_checkpoint(folder / "a", a=1.0, b=2.0), tf1_checkpoint(folder / "b", a=2.0, b=1.0)


@pair(SAME, by_key)
def tf1_checkpoint_made_in_another_order(keras, folder):
    return tf1_checkpoint(folder / "a", a=1.0, b=2.0), tf1_checkpoint(folder / "b", b=2.0, a=1.0)


def by_name(*names):
    """Loads the weights into a model whose layers have these names."""

    def run(keras, path):
        model = stack(keras, names=(None, *names))
        model.load_weights(str(path), by_name=True, skip_mismatch=True)
        return model(ROWS)

    return run


def named_layers(keras, *names):
    layers = [keras.layers.Dense(4, name=name) for name in names]
    return filled(keras.Sequential([keras.Input((4,)), *layers, keras.layers.Flatten()]))


@pair(DIFFERENT, by_name("first", "second"), says="first, second -> second, first")
def hdf5_names_exchanged_for_loading_by_name(keras, folder):
    old, new = named_layers(keras, "first", "second"), named_layers(keras, "second", "first")
    return saved(folder, ".h5", old, new)


@pair(DIFFERENT, by_name("block_1", "block_2"), says="block_1, block_2 -> block_2, block_3")
def hdf5_names_that_a_person_numbered(keras, folder):
    old, new = named_layers(keras, "block_1", "block_2"), named_layers(keras, "block_2", "block_3")
    return saved(folder, ".h5", old, new)


def or_failure(keras, path):
    try:
        return load(keras, path)(ROWS)
    except (KeyError, ValueError):
        return 0


@pair(DIFFERENT, or_failure, says="backslashes")
def paths_as_on_windows(keras, folder):
    paths = twice(keras, folder)
    with edited_weights(paths[1]) as file:
        for name in list(file["layers"]):
            file.move(f"layers/{name}", f"layers\\{name}")
    return paths


@pair(DIFFERENT, or_failure, says="groups added", lines=(3,))
def empty_group_hides_the_weights(keras, folder):
    paths = twice(keras, folder)
    for path in paths:
        with edited_weights(path) as file:
            file.move("layers", "_layer_checkpoint_dependencies")
            if path == paths[1]:
                file.create_group("layers/dense/vars")
    return paths


def joining_layer(keras):
    class Join(keras.layers.Layer):
        def call(self, x, **more):
            first, second = more.values()
            return x + first - second

    return Join


def joined(keras, path):
    return keras.models.load_model(str(path), custom_objects={"Join": joining_layer(keras)})(ROWS)


@pair(DIFFERENT, joined, lines=(3,))
def keyword_arguments_of_custom_code_in_another_order(keras, folder):
    def build(more):
        source = keras.Input((4,))
        return keras.Model(source, joining_layer(keras)()(source, **more))

    return saved(folder, ".keras", build({"a": 1.0, "b": 2.0}), build({"b": 2.0, "a": 1.0}))


def through_a_saver(keras, path):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        variable = tf.compat.v1.Variable(0.0, name="left")
        tf.compat.v1.train.Saver().restore(session, str(path))
        return session.run(variable)


@pair(DIFFERENT, through_a_saver, says="other names")
def checkpoint_variable_names_exchanged(keras, folder):
    for path, (first, second) in (("a", ("left", "right")), ("b", ("right", "left"))):
        variables = {"x": tf.Variable(1.0, name=first), "y": tf.Variable(2.0, name=second)}
        tf.train.Checkpoint(**variables).write(str(folder / path))
    return folder / "a", folder / "b"


def whole_model_restored(keras, path):
    model = stack(keras)
    model.set_weights([np.zeros_like(values) for values in model.get_weights()])
    tf.train.Checkpoint(model=model).read(str(path)).expect_partial()
    return model(ROWS)


@pair(SAME, whole_model_restored)
def checkpoint_with_an_optimizer_rebuilt(keras, folder):
    for name in "ab":
        model = stack(keras)
        model.compile("adam", "mean_squared_error")
        model.optimizer.build(model.trainable_variables)
        tf.train.Checkpoint(model=model).write(str(folder / name))
    return folder / "a", folder / "b"


@pair(SAME)
def rebuilt_with_metrics_named_after_outputs(keras, folder):
    def build(keras):
        source = keras.Input((4,))
        model = keras.Model(source, [keras.layers.Dense(1, "sigmoid")(source) for _ in range(2)])
        metrics = [[keras.metrics.MeanAbsoluteError()], [keras.metrics.Precision()]]
        filled(model).compile("sgd", ["mean_squared_error"] * 2, metrics=metrics)
        model.test_on_batch(ROWS, [np.ones((2, 1))] * 2)
        return model

    return twice(keras, folder, build=build)


@pair(SAME, lines=(3,))
def rebuilt_from_a_part_of_another_model(keras, folder):
    def build(keras):
        hidden = keras.layers.Dense(4)(keras.Input((2,)))
        return filled(keras.Model(hidden, keras.layers.Dense(2)(hidden)))

    return twice(keras, folder, build=build)


@pair(SAME)
def rebuilt_as_a_clone(keras, folder):
    return twice(keras, folder, build=lambda keras: filled(keras.models.clone_model(merged(keras))))


def sparing_optimizer(keras):
    """Like the LAMB and AdamW of TensorFlow Addons, it keeps a pattern in its config."""

    class Sparing(keras.optimizers.SGD):
        def __init__(self, spared, **settings):
            super().__init__(**settings)
            self.spared = spared

        def apply_gradients(self, pairs, **options):
            pairs = [(g, v) for g, v in pairs if self.spared not in getattr(v, "path", v.name)]
            return super().apply_gradients(pairs, **options)

        def get_config(self):
            return {**super().get_config(), "spared": self.spared}

    return Sparing


def after_a_step(keras, path):
    custom = {"Sparing": sparing_optimizer(keras)}
    model = keras.models.load_model(str(path), custom_objects=custom)
    model.train_on_batch(ROWS, ROWS)
    return model(ROWS)


@pair(DIFFERENT, after_a_step, says="frozen_base")
def custom_optimizer_matches_a_hidden_name(keras, folder):
    def build(name):
        model = stack(keras, names=("x", name, "y"))
        model.compile(sparing_optimizer(keras)("frozen"), "mean_squared_error")
        return model

    return saved(folder, ".keras", build("frozen_base"), build("base"))


@pair(SAME)
def hidden_layer_renamed_under_an_own_optimizer(keras, folder):
    models = [stack(keras, names=("x", name, "y")) for name in ("frozen_base", "base")]
    for model in models:
        model.compile("adam", "mean_squared_error")
    return saved(folder, ".keras", *models)
