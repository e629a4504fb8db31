"""Honest pairs must agree, over the whole zoo."""

import os

import pytest
import tensorflow as tf
from tensorflow.python.framework import convert_to_constants
from tensorflow.python.grappler import tf_optimizer

from tests import zoo
from tests.running.test_running import seeded
from tests.support import python
from tests.zoo import layers
from tf_fingerprint_ext.running.probing import compare_outputs

pytestmark = pytest.mark.sweep
UNSTEADY = {"counter", "training_step", "seeded_noise", "generator"}
NEED_REAL_INPUTS = {"parse_example", "ragged", "sparse"}
SIGNATURES = {"two_signatures": "scale", "shared_state": "read"}
BUILDS = [
    getattr(layers, n) for n in ("mlp", "convnet", "lstm", "gru", "attention", "text", "two_towers")
]


def require_agreement(title, results, but=()):
    unpassed = {name: found for name, found in results.items() if not found}
    largest = max(output.error for found in results.values() if found for output in found.outputs)
    print(f"{title}: {len(results) - len(unpassed)} of {len(results)}, largest error {largest:.2g}")
    assert {name: str(found) for name, found in unpassed.items() if name not in but} == {}


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return zoo.build(tmp_path_factory.mktemp("zoo"))


def test_the_zoo_agrees_with_itself_unless_it_is_random_or_stateful(exports):
    results = {n: compare_outputs(p, p, signature=SIGNATURES.get(n)) for n, p in exports.items()}
    assert {results.pop(name).verdict for name in UNSTEADY} == {"undecided"}
    require_agreement("Copies", results, NEED_REAL_INPUTS)


def test_keras_models_agree_with_their_exports_and_across_lines(exports):
    results = {}
    for build in BUILDS:
        models = {line: layers.fixed_weights(build(k)) for line, k in layers.LINES.items()}
        for line, model in models.items():
            if path := exports.get(name := f"{line}_{build.__name__}"):
                results[name] = compare_outputs(model, path)
        if len(models) == 2:
            models["keras3"].set_weights(seeded(models["keras2"]).get_weights())
            results[f"across_{build.__name__}"] = compare_outputs(*models.values())
    require_agreement("Exports, and Keras 2 against 3", results)


@pytest.fixture(scope="module")
def freezable(tmp_path_factory):
    names = ["affine", "checks", "embedding", "stateless_noise", "v1_dense"]
    names += [n for n in zoo.MODELS if n.endswith(("mlp", "convnet", "attention", "towers"))]
    return zoo.build(tmp_path_factory.mktemp("freezable"), names)


@pytest.mark.parametrize("optimizer", ["constfold", "arithmetic", "remap", "debug_stripper"])
def test_grappler_keeps_the_outputs(freezable, optimizer, tmp_path):
    config, results = tf.compat.v1.ConfigProto(), {}
    config.graph_options.rewrite_options.optimizers.append(optimizer)
    config.graph_options.rewrite_options.min_graph_nodes = -1
    for name, path in freezable.items():
        loaded = tf.saved_model.load(str(path))
        signature = loaded.signatures["serving_default"]
        frozen = convert_to_constants.convert_variables_to_constants_v2(signature)
        meta = tf.compat.v1.train.export_meta_graph(
            graph_def=frozen.graph.as_graph_def(), graph=frozen.graph
        )
        meta.collection_def["train_op"].node_list.value.extend(t.name for t in frozen.outputs)
        graph = tf_optimizer.OptimizeGraph(config, meta)
        graph = tf.compat.v1.graph_util.extract_sub_graph(
            graph, [t.op.name for t in frozen.outputs]
        )
        for node in graph.node:
            node.device = ""
        tf.io.write_graph(graph, str(tmp_path), f"{name}.pb", as_text=False)
        results[name] = compare_outputs(path, tmp_path / f"{name}.pb")
    require_agreement(optimizer, results)


def test_a_probe_from_an_older_keras(tmp_path, monkeypatch):
    """OLDER_PYTHON is the interpreter of an environment that has one."""
    older = os.environ.get("OLDER_PYTHON") or pytest.skip("OLDER_PYTHON is not set")
    monkeypatch.setattr("sys.executable", older)
    code = """
import sys, keras
from tests.running.test_sweeps import BUILDS, seeded
from tf_fingerprint_ext.running.probing import probe
for build in BUILDS:
    path = f"{sys.argv[1]}/{build.__name__}"
    seeded(build(keras)).save(path + ".keras")
    probe(path + ".keras", path + ".npz")
"""
    python(code, tmp_path)
    results = {p.stem: compare_outputs(p, p.with_suffix(".keras")) for p in tmp_path.glob("*.npz")}
    assert len(results) == len(BUILDS)
    require_agreement("An older Keras", results)
