"""The pairs: our verdicts, TensorFlow's five hashes, what `diff` says, and how both sides run."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.native import assert_native_hashes_match
from tests.pairs import score
from tests.pairs.export import all_pairs, export
from tests.pairs.score import PARTS
from tests.support import ROOT, cli

pytest.importorskip("keras", minversion="3.8")
pytest.importorskip("tf_keras")
PAIRS = all_pairs()

# What the report must say for each pair that differs.
NAMED = json.loads((ROOT / "tests/pairs/named_changes.json").read_text())

# Pairs whose label `observe` cannot confirm.
NOT_OBSERVED = {
    "sharded_strings": "TensorFlow writes a sliced string tensor, but cannot load it",
    "which_random_draw": "both sides are random, so only their distributions differ",
    "sibling_implementation": "Grappler decides whether to swap, by device and version",
}

# The one pair that is the same model and gets two IDs.
FALSE_ALARM = "legacy_saveable_converted"

each_pair = pytest.mark.parametrize("name", PAIRS)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    out = tmp_path_factory.mktemp("pairs")
    assert export(out) == 0
    return out


@pytest.fixture
def sides(pairs, name):
    return pairs / name / "0", pairs / name / "1"


@each_pair
def test_the_parts_that_differ(name, sides):
    old, new = map(tfe.compute_fingerprint, sides)
    differ = {part for part in PARTS if getattr(old, part) != getattr(new, part)}
    assert differ - set(PAIRS[name].free) == set(PAIRS[name].changed)
    assert (old.id != new.id) == (bool(PAIRS[name].changed) or name == FALSE_ALARM)


def test_the_score_is_the_one_in_the_docs(pairs, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["score", str(pairs)])
    score.main()
    assert capsys.readouterr().out.splitlines() == [
        f"{FALSE_ALARM}: false alarm ['objects']",
        "ours: 112/113 right; missed 0/68 changes, 1/45 false alarms, 0 with wrong parts",
    ]


@each_pair
def test_five_hashes_equal_tensorflows(sides):
    for model in sides:
        assert_native_hashes_match(model)


@each_pair
def test_tensorflow_reads_the_fingerprint_that_we_write(sides, tmp_path):
    model = shutil.copytree(sides[0], tmp_path / "model")
    written = tfe.write_fingerprint(model)
    assert tfe.verify(model, strict=True).ok
    theirs = tf.saved_model.experimental.read_fingerprint(str(model))
    assert theirs.singleprint() == written.singleprint()


@each_pair
def test_diff_names_the_change_on_one_screen(name, sides):
    run = cli("diff", *sides)
    same = tfe.compute_fingerprint(sides[0]) == tfe.compute_fingerprint(sides[1])
    assert not (same and PAIRS[name].changed)
    assert run.code == (0 if same else 1)
    assert len(run.out.splitlines()) <= (1 if same else 20)
    if PAIRS[name].changed:
        # Some releases of Keras add "_1" to the scope of each layer.
        assert NAMED[name] in run.out or NAMED[name] in run.out.replace("_1", "")


def example(spec):
    shape = [2 if size is None else size for size in spec.shape]
    if spec.dtype == tf.string:
        return tf.reshape(
            tf.constant(["" if spec.name == "examples" else "A a b", "a"] * 2)[: np.prod(shape)],
            shape,
        )
    return tf.cast(np.linspace(-1, 2, int(np.prod(shape))).reshape(shape), spec.dtype)


def inputs_for(specs):
    """Values for a signature. A ragged or sparse input arrives as its components."""
    by_type = sorted(specs, key=lambda key: (specs[key].dtype.name, specs[key].shape.rank, key))
    if len(specs) == 2:
        return dict(
            zip(by_type, (tf.constant([1.0, 2.0]), tf.constant([0, 2], tf.int64)), strict=True)
        )
    if len(specs) == 3:
        parts = tf.constant([1.0]), tf.constant([2, 2], tf.int64), tf.constant([[0, 0]], tf.int64)
        return dict(zip(by_type, parts, strict=True))
    return {
        key: tf.constant([""]) if key == "examples" else example(spec)
        for key, spec in specs.items()
    }


def plain(value):
    return [np.asarray(t).tolist() for t in tf.nest.flatten(value, expand_composites=True)]


def outcome(call, *args, **kwargs):
    try:
        return plain(call(*args, **kwargs))
    except (tf.errors.OpError, LookupError, TypeError, ValueError) as error:
        return type(error).__name__


def gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x, unconnected_gradients="zero")


def observe(path):
    """What a caller can see of a loaded model: results, gradients, attributes and state."""
    seen = []
    for tags in (["serve"], ["eval"]) if "second_meta_graph" in str(path) else (None,):
        loaded = tf.saved_model.load(str(path), tags)
        for key, signature in sorted(loaded.signatures.items()):
            specs = signature.structured_input_signature[1]
            seen += [key, repr(specs), sorted(signature.structured_outputs)]
            seen += [outcome(signature, **inputs_for(specs)) for _ in "12"]
        x = tf.constant([[1.0, 2.0]])
        functions = {n: f for n, f in vars(loaded).items() if hasattr(f, "concrete_functions")}
        for name, function in sorted(functions.items(), reverse=True):
            seen += [name, outcome(function), outcome(function, x), outcome(function, x * np.nan)]
            seen.append(outcome(gradient, function, x) if "gradient" in str(path) else None)
        parts = tf.train.TrackableView(loaded).descendants()
        parts += [slot for part in parts for slot in getattr(part, "_weights", [])]
        variables = [v for v in parts if isinstance(v, tf.Variable) and "seed" not in v.name]
        seen.append(sorted(repr((v.trainable, plain(v))) for v in variables))
    return repr(seen)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in PAIRS if name not in NOT_OBSERVED])
def test_the_sides_behave_as_they_are_labelled(name, sides):
    old, new = map(observe, sides)
    assert (old != new) == bool(PAIRS[name].changed)


# Pairs that differ in nothing that a signature's results can show.
SAME_SIGNATURES = {
    "custom_gradient_body",
    "function_without_a_signature",
    "gradient_captures_another_tensor",
    "gradient_goes_to_the_other_input",
    "method_renamed",
    "optimizer_left_out",
    "optimizer_slot_value",
    "variable_frozen",
}


@each_pair
def test_only_signatures_that_behave_alike_are_proved_equivalent(name, sides):
    result = tfe.equivalent(*sides)
    is_alike = not PAIRS[name].changed or name in SAME_SIGNATURES
    assert bool(result) == (is_alike and bool(result.signatures)), str(result)
