"""`origin` between files that keep a LoRA adapter apart and files that have merged it."""

import importlib
import pickle

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.provenance.search import search_for


def tune(model, seed):
    random = np.random.default_rng(seed)
    for weight in model.weights:
        if "lora" in weight.name:
            weight.assign(random.normal(0, 0.1, weight.shape).astype("float32"))


def write_models(keras, folder):
    """Two attention layers have sublayers of the same names and shapes."""
    layers = keras.layers
    tokens = keras.Input((5,), dtype="int32", batch_size=1)
    embedding = layers.Embedding(20, 8)
    x = embedding(tokens)
    adapted = [embedding]
    for _ in range(2):
        attention = layers.MultiHeadAttention(2, 4)
        x = attention(x, x)
        adapted.append(attention._query_dense)
    head = keras.Sequential([layers.Conv1D(6, 2, activation="relu"), layers.Dense(3)])
    model = keras.Model(tokens, head(x))
    model.save(folder / "base.keras")
    for layer in (*adapted, *head.layers):
        layer.enable_lora(2)
    tune(model, seed=1)
    model.save(folder / "sibling.keras")
    tune(model, seed=2)
    model.save(folder / "tuned.keras")
    model.export(str(folder / "export"))


def test_an_export_and_its_own_file(keras3, tmp_path):
    if not hasattr(keras3.layers.Conv1D, "enable_lora"):
        pytest.skip("this Keras has no LoRA")
    write_models(keras3, tmp_path)
    for name, is_source in (("tuned", True), ("sibling", False), ("base", False)):
        assert tfe.origin(tmp_path / "export", tmp_path / f"{name}.keras").ok == is_source
    assert tfe.origin(tmp_path / "tuned.keras", tmp_path / "export").ok
    assert not tfe.origin(tmp_path / "sibling.keras", tmp_path / "export").ok

    # A worker process gets the search as a pickle.
    search = pickle.loads(pickle.dumps(search_for(read_model(locate(tmp_path / "tuned.keras")))))
    assert search.compare(read_model(locate(tmp_path / "export"))).held == search.required


def test_conversions_with_an_alpha(keras3, tmp_path):
    if "lora_alpha" not in vars(keras3.layers.Dense(1)):
        pytest.skip("this Keras has no lora_alpha")
    converting = importlib.import_module("tests.provenance.converting")
    layer = keras3.layers.Dense(7, lora_rank=3, lora_alpha=16)
    model = keras3.Sequential([keras3.Input((6,), batch_size=1), layer])
    for name, seed in (("sibling", 1), ("tuned", 2)):
        tune(model, seed)
        model.save(tmp_path / f"{name}.keras")
        model.export(str(tmp_path / name))
    function = converting.frozen(model)
    (tmp_path / "frozen.pb").write_bytes(function.graph.as_graph_def().SerializeToString())
    (tmp_path / "model.tflite").write_bytes(converting.convert(function, "float32"))
    for file in ("frozen.pb", "model.tflite"):
        for suffix in ("", ".keras"):
            assert tfe.origin(tmp_path / file, tmp_path / f"tuned{suffix}").ok
            assert not tfe.origin(tmp_path / file, tmp_path / f"sibling{suffix}").ok
