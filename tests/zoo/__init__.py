"""Small, varied, seeded SavedModels that use TensorFlow in the ordinary way.

`build(folder)` exports all that the installed Keras lines can make. To export them in a process of
their own, run `python -m tests.zoo FOLDER [NAME...]`.
"""

from pathlib import Path

import tensorflow as tf

from tests.zoo import graphs, layers, modules

# Each is called with the path to export to. It may also write files whose names start with it.
MODELS = {**modules.MODELS, **graphs.MODELS, **layers.MODELS}


def build(folder, names=None):
    """Exports the models, and returns the path of each by its name."""
    paths = {name: Path(folder) / name for name in names or MODELS}
    Path(folder).mkdir(parents=True, exist_ok=True)
    try:
        for name, path in paths.items():
            tf.random.set_seed(1)
            MODELS[name](str(path))
    finally:
        tf.random.set_seed(None)
    return paths


def save_again(source, target):
    loaded = tf.saved_model.load(str(source))
    tf.saved_model.save(loaded, str(target), signatures=dict(loaded.signatures))
    return target
