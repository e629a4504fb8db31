"""Ordinary models against copies that were exported again. WHOLE_ZOO=1 tries every way on each."""

import itertools
import os
import shutil

import pytest
from tensorflow.core.protobuf import saved_model_pb2

import tf_fingerprint_ext as tfe
from tests import zoo
from tests.comparison.equivalence import transformations
from tests.support import cli, edited_graph
from tf_fingerprint_ext.comparison.diffing import reached_ops
from tf_fingerprint_ext.comparison.equivalence import prove
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model

pytestmark = pytest.mark.filterwarnings("ignore")

KERAS = "keras3" if "keras3_mlp" in zoo.MODELS else "keras2"
# A copy loses the cuDNN function that Grappler may swap in.
NOT_PROVED = {"keras2_lstm"}
KEPT = ["affine", "counter", "table_from_file", "v1_dense", f"{KERAS}_mlp"]
if os.environ.get("WHOLE_ZOO"):
    KEPT = sorted(zoo.MODELS.keys() - NOT_PROVED)
FREEZABLE = ["affine", "branch", "loop", "embedding", "nested_calls", f"{KERAS}_convnet"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return zoo.build(tmp_path_factory.mktemp("zoo"))


def form(path):
    return read_model(locate(path)).forms[0]


def test_the_zoo_is_large_enough():
    assert len(zoo.MODELS) >= 40


@pytest.mark.parametrize("name", zoo.MODELS)
def test_a_model_is_proved_equal_to_its_copy_and_neither_has_effects(name, models, tmp_path):
    old, new = models[name], zoo.save_again(models[name], tmp_path)
    assert tfe.compute_fingerprint(old).id != tfe.compute_fingerprint(new).id
    result = tfe.equivalent(old, new)
    assert bool(result) == (name not in NOT_PROVED), str(result)
    assert not any(proof.caveat for proof in result.signatures)
    assert bool(tfe.equivalent(new, old)) == bool(result)
    for path in (old, new):
        tfe.write_fingerprint(path)
        assert cli("verify", path, "--deny", "all").code == 0


@pytest.mark.parametrize(
    ("name", "transform"),
    [
        *((name, transformations.wrapped) for name in KEPT),
        *((name, transformations.with_another_signature) for name in KEPT),
        *((name, transformations.frozen) for name in FREEZABLE),
        *((name, transformations.frozen_as_graph) for name in FREEZABLE[::5]),
    ],
)
def test_other_exports_are_proved(name, transform, models, tmp_path):
    transform(models[name], tmp_path / "new")
    keys = ["serving_default"] if transform is transformations.frozen_as_graph else []
    result = tfe.equivalent(models[name], tmp_path / "new", keys)
    assert result, str(result)


@pytest.mark.parametrize("name", ["checks", "table_from_file"])
def test_what_grappler_strips_counts_unless_it_is_ignored(name, models, tmp_path):
    stripped = shutil.copytree(models[name], tmp_path / "stripped")
    with edited_graph(stripped, saved_model_pb2.SavedModel) as meta:
        transformations.without_debug_ops(meta)
    assert bool(tfe.equivalent(models[name], stripped)) == (name != "checks")
    assert tfe.equivalent(models[name], stripped, ignore_debug=True)


def test_no_two_models_are_proved_equal(models):
    read = {name: read_model(locate(path)) for name, path in models.items()}
    names = sorted(read)
    pairs = itertools.pairwise(names)
    assert [(a, b) for a, b in pairs if prove(read[a], read[b])] == []


def test_ops_are_found_through_calls(models, tmp_path):
    expected = set(b"Sin Mul ReadVariableOp AddV2 Const Placeholder VarHandleOp".split())
    old = models["nested_calls"]
    assert reached_ops(form(old)) == expected
    assert reached_ops(form(zoo.save_again(old, tmp_path))) == expected
