"""Small Keras models whose layers a converter rearranges, and their conversions."""

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

L = keras.layers
BN = L.BatchNormalization
PRECISIONS = ("float32", "float16", "dynamic", "int8")


def chain(*layers):
    def apply(x):
        for layer in layers:
            x = layer(x)
        return x

    return apply


@keras.saving.register_keras_serializable("provenance")
class AddPositions(L.Layer):
    """Its table has 12 rows, of which it uses as many as its input has from `start` on."""

    def __init__(self, start=0, **kwargs):
        super().__init__(**kwargs)
        self.start = start

    def build(self, shape):
        self.table = self.add_weight(shape=(12, shape[-1]), name="table")

    def call(self, x):
        return x + self.table[self.start : self.start + x.shape[1]]

    def get_config(self):
        return {**super().get_config(), "start": self.start}


# The shape of one input, and what builds the layers.
ARCHITECTURES = {
    "dense": ((40,), lambda: chain(L.Dense(40, "relu"), L.Dense(1))),
    "norm_first": ((40,), lambda: chain(BN(), L.Dense(40, "relu"), BN(), L.Dense(30))),
    "conv": (
        (8, 8, 3),
        lambda: chain(
            L.Rescaling(1 / 255),
            *(L.Conv2D(16, 3), BN(), L.ReLU()),
            *(L.DepthwiseConv2D(3, depth_multiplier=2, use_bias=False), BN(epsilon=1e-5), L.ReLU()),
            *(L.SeparableConv2D(32, 3, activation="relu"), BN(scale=False)),
            *(L.Conv2DTranspose(8, 3), L.Flatten(), L.Dense(10)),
        ),
    ),
    "attention": (
        (5, 32),
        lambda: chain(
            L.Conv1D(32, 2),
            lambda x: L.MultiHeadAttention(4, 8)(x, x),
            L.LayerNormalization(),
            L.Dense(6),
        ),
    ),
    "positions": (
        (5, 8),
        lambda: chain(AddPositions(), L.ReLU(), L.Conv1D(8, 1), AddPositions(start=2)),
    ),
    "recurrent": (
        (2, 8),
        lambda: chain(L.LSTM(16, return_sequences=True, unroll=True), L.GRU(12, unroll=True)),
    ),
}


def build(name, seed=0):
    """No weight keeps its initial value, as after training."""
    shape, layers = ARCHITECTURES[name]
    x = keras.Input(shape, batch_size=1)
    model, random = keras.Model(x, layers()(x)), np.random.default_rng(seed)
    for weight in model.weights:
        is_scale = any(word in weight.name for word in ("gamma", "variance"))
        draw = (
            random.uniform(0.5, 2, weight.shape)
            if is_scale
            else random.normal(0, 0.2, weight.shape)
        )
        weight.assign(draw.astype("float32"))
    return model


def frozen(model):
    call = tf.function(lambda x: model(x, training=False))
    return convert_variables_to_constants_v2(
        call.get_concrete_function(tf.TensorSpec(model.input_shape, name="x"))
    )


def convert(function, precision):
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    if precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if precision == "int8":
        samples = np.random.default_rng(0).normal(size=(8, *function.inputs[0].shape))
        converter.representative_dataset = lambda: ([x] for x in samples.astype("float32"))
    return converter.convert()


def write_family(name, folder):
    """Writes the source, its conversions, and siblings in which one weight moved by a tenth."""
    model = build(name)
    (folder / "candidates").mkdir(parents=True)
    model.save(folder / "candidates/source.keras")
    function = frozen(model)
    (folder / "frozen.pb").write_bytes(function.graph.as_graph_def().SerializeToString())
    for precision in PRECISIONS:
        (folder / f"{precision}.tflite").write_bytes(convert(function, precision))
    for i, weight in enumerate(model.weights):
        values = weight.numpy()
        noise = np.random.default_rng(i).uniform(0.05, 0.1, values.shape)
        weight.assign(values + noise.astype("float32"))
        model.save_weights(folder / f"candidates/moved_{i}.weights.h5")
        weight.assign(values)


def write_run(folder, chosen):
    """Ten checkpoints, one step of training apart, and the int8 conversion of one."""
    model, random = build("conv"), np.random.default_rng(1)
    model.compile(keras.optimizers.Adam(1e-4), "mse", run_eagerly=True)
    for step in range(10):
        model.train_on_batch(random.normal(size=(1, 8, 8, 3)) * 255, random.normal(size=(1, 10)))
        tf.train.Checkpoint(model=model).write(str(folder / f"run/ckpt-{step}"))
        if step == chosen:
            (folder / "int8.tflite").write_bytes(convert(frozen(model), "int8"))
