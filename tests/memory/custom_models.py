"""Subclassed models and layers, for either Keras. Each function returns a model that has run."""

import contextlib
import types

import numpy as np
import tensorflow as tf

X = np.arange(6, dtype="float32").reshape(2, 3)


@contextlib.contextmanager
def registered(k, model):
    """Lets Keras find the classes in the model."""
    classes = {type(layer) for layer in model._flatten_layers()}
    own = {cls.__name__: cls for cls in classes if cls.__module__.startswith("tests.")}
    with k.utils.custom_object_scope(own):
        yield


def around(k, *layers):
    h = x = k.Input((3,))
    for layer in layers:
        h = layer(h)
    return k.Model(x, k.layers.Dense(1)(h))


def called(model, *more):
    model(X, *more)
    return model


# Keras 3 loads these without some or all of their weights.


def layers_made_in_build(k):
    class Late(k.Model):
        def build(self, shape):
            self.a, self.b = k.layers.Dense(4), k.layers.Dense(2)

        def call(self, x):
            return self.b(self.a(x))

    return called(Late())


def call_with_a_context(k):
    class Contextual(k.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.table = k.layers.Embedding(8, 3)

        def call(self, x, context):
            return x + self.table(context["ids"] // 1)[:, 0] * int(context["ids"][0, 0])

    return called(Contextual(), {"ids": np.ones((2, 1), "int32")})


def only_a_train_step(k):
    class Trainer(k.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.a = k.layers.Dense(2)

        def train_step(self, data):
            return {"loss": tf.reduce_sum(self.a(data))}

    model = Trainer()
    model.train_step(X)
    model.built = True
    return model


def layer_for_another_method(k):
    class Coder(k.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.encoder, self.decoder = k.layers.Dense(3), k.layers.Dense(3)

        def call(self, x):
            return self.encoder(x)

    model = called(Coder())
    model.decoder(X)
    return model


def scalar_made_late(k):
    class Temperature(k.layers.Layer):
        def make(self):
            self.value = self.add_weight(shape=(), initializer="random_normal")

    class Calibrated(k.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.a = k.layers.Dense(2)

        def call(self, x):
            return self.a(x)

    model, temperature = Calibrated(), Temperature()
    temperature.make()
    model.temperature = temperature
    return called(model)


def forgotten_normalization(k):
    class Block(k.layers.Layer):
        def __init__(self, normalize=False, **options):
            super().__init__(**options)
            self.norm = k.layers.BatchNormalization() if normalize else None

        def get_config(self):
            return {"name": self.name}

        def call(self, x):
            return self.norm(x) if self.norm else x

    return around(k, k.layers.BatchNormalization(), Block(normalize=True))


# These are sound.


def built_in_build(k):
    class Built(k.Model):
        def build(self, shape):
            self.a = k.layers.Dense(2)
            self.a.build(shape)
            self.built = True

        def call(self, x):
            return self.a(x)

    return called(Built())


def built_by_a_call(k):
    class Plain(k.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.a, self.never_used = k.layers.Dense(2), k.layers.Dense(5)

        def call(self, x):
            return self.a(x)

    return called(Plain())


def with_state_of_training(k):
    class Adversarial(k.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.a, self.drop = k.layers.Dense(1), k.layers.Dropout(0.1, seed=1)

        def call(self, x):
            return self.drop(self.a(x))

    model = Adversarial()
    model.second_opt, model.cost, model.auc = k.optimizers.Adam(), k.metrics.Mean(), k.metrics.AUC()
    model.compile("adam", "mse", metrics=["mae"])
    model.fit(X, X[:, :1], verbose=0)
    model.second_opt.build(model.a.weights)
    return model


def tied(k):
    class Tied(k.layers.Layer):
        def build(self, shape):
            self.first = k.layers.Dense(3)
            self.first.build(shape)
            self.kernel = self.first.weights[0]

        def call(self, x):
            return self.first(x) @ tf.convert_to_tensor(self.kernel)

    shared = k.layers.Dense(3)
    return around(k, shared, shared, Tied())


def in_a_tuple(k):
    class Pair(k.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.parts = (k.layers.Dense(3), k.layers.Dense(3))

        def build(self, shape):
            for part in self.parts:
                part.build(shape)

        def call(self, x):
            return self.parts[1](self.parts[0](x))

    return around(k, Pair())


def with_a_variable(k, make=lambda: tf.Variable(2.0, trainable=False)):
    class Scale(k.layers.Layer):
        def build(self, shape):
            self.factor = make()

        def call(self, x):
            return x * self.factor

    return around(k, Scale(name="scale"))


def fitted_with_a_constant(k):
    model = with_a_variable(k)
    model.compile("adam", "mse")
    model.fit(X, X[:, :1], verbose=0)
    return model


def with_extra_storage(k):
    class Annotated(k.layers.Dense):
        def save_own_variables(self, store):
            store["0"], store["1"] = self.kernel.numpy(), np.arange(7.0)

        def load_own_variables(self, store):
            self.kernel.assign(store["0"][...])

    return around(k, Annotated(2, use_bias=False))


# Keras saves this one without some of its weights.


def layer_in_a_plain_object(k):
    class Holder(k.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.parts = types.SimpleNamespace(dense=k.layers.Dense(3, name="inner"))

        def call(self, x):
            return self.parts.dense(x)

    return around(k, Holder())
