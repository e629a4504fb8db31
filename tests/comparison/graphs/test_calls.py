"""An op that only moved into a call is not reported as removed."""

import re

import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tf_fingerprint_ext as tfe
from tests import modules, zoo
from tests.comparison.stores import write
from tests.scheme.building import call, function, node
from tests.support import cli


def causes(found):
    return [str(c) for c in found.changes if c.part == "program" and not c.incidental]


def ops_that_came_or_went(found):
    changes = [c for c in found.changes if c.part == "program" and c.kind in ("added", "removed")]
    return [c.what for c in changes if c not in found.pinned]


@pytest.mark.parametrize("name", ["affine", "nested_calls", "branch", "keras2_mlp", "keras3_mlp"])
def test_a_model_that_was_loaded_and_saved_again(tmp_path, name):
    if name not in zoo.MODELS:
        pytest.skip("this Keras is not installed")
    old = zoo.build(tmp_path, [name])[name]
    new = zoo.save_again(old, tmp_path / "again")
    found = tfe.diff(old, new)
    assert found.equivalent and not ops_that_came_or_went(found)
    run = cli("diff", old, new)
    assert run.code == 1 and "All signatures are proved equivalent." in run.out


def test_a_change_is_found_beneath_the_new_call(tmp_path):
    modules.save(modules.affine(), tmp_path / "old")
    modules.save(modules.affine(tf.tanh), tmp_path / "edited")
    found = tfe.diff(tmp_path / "old", zoo.save_again(tmp_path / "edited", tmp_path / "new"))
    (cause,) = causes(found)
    assert cause.endswith(": Relu -> Tanh")
    assert not found.equivalent and "equivalent" not in str(found)


def test_a_retrain_that_was_saved_again_removes_nothing(tmp_path):
    modules.save(modules.affine(), tmp_path / "old")
    modules.save(modules.affine(w=[3.0, 4.0]), tmp_path / "trained")
    found = tfe.diff(tmp_path / "old", zoo.save_again(tmp_path / "trained", tmp_path / "new"))
    assert not found.equivalent and not ops_that_came_or_went(found)


def test_freezing_one_of_two_signatures_removes_no_arithmetic(tmp_path):
    module = modules.affine()
    tfe.save(module, tmp_path / "old", {"serving_default": module.f, "second": module.f})
    graph = convert_variables_to_constants_v2(module.f.get_concrete_function())
    frozen = tf.Module()
    frozen.f = tf.function(lambda x: graph(x)[0], input_signature=[modules.X], autograph=False)
    modules.save(frozen, tmp_path / "new")
    found = tfe.diff(tmp_path / "old", tmp_path / "new")
    assert not re.search("Mul|AddV2|Relu|Call", str(ops_that_came_or_went(found)))


def staged(path, first, second, last=()):
    """Applies the ops in turn: some in one function, some in another, and the rest after both."""

    def chain(ops, source, port):
        names = [source, *(f"{op.lower()}{port}" for op in ops)]
        return [node(op.lower(), op, name) for op, name in zip(ops, names, strict=False)]

    outer = function(
        "outer",
        node("one", "PartitionedCall", "a", f=call("first")),
        node("two", "PartitionedCall", "one:output:0", f=call("second")),
        *chain([*last, "Identity"], "two:output:0", ":z:0"),
    )
    stages = {"first": first, "second": second}
    functions = [outer, *(function(name, *chain(ops, "a", ":z:0")) for name, ops in stages.items())]
    return write(
        path, nodes=[node("y", "PartitionedCall", "x", f=call("outer"))], functions=functions
    )


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        ((["Sin"], ["Cos", "Exp", "Neg"]), "outer: ops moved into or out of a call"),
        ((["Sin", "Cos"], ["Exp"], ["Neg"]), "outer: ops moved into or out of a call"),
        ((["Sin"], ["Cos", "Neg"]), "outer: removed Exp"),
    ],
)
def test_ops_that_moved_between_functions(tmp_path, stages, expected):
    old = staged(tmp_path / "old", ["Sin", "Cos"], ["Exp", "Neg"])
    new = staged(tmp_path / "new", *stages)
    assert causes(tfe.diff(old, new)) == [expected]
    assert causes(tfe.diff(new, old)) == [expected.replace("removed", "added")]


def test_calls_that_double_at_each_of_sixty_levels(tmp_path):
    def nest(name, op, wrapped):
        functions = [function("f0", node("body", op, "a"))]
        for i in range(1, 60):
            inner = {"f": call(f"f{i - 1}")}
            calls = [node("p", "PartitionedCall", "a", **inner)]
            calls.append(node("q", "PartitionedCall", "p:output:0", **inner))
            functions.append(function(f"f{i}", *calls, node("r", "Neg", "q:output:0")))
        functions.append(function("wrapper", node("p", "PartitionedCall", "a", f=call("f59"))))
        top = node("y", "PartitionedCall", "x", f=call("wrapper" if wrapped else "f59"))
        return write(tmp_path / name, nodes=[top], functions=functions)

    found = tfe.diff(nest("old", "Sin", False), nest("new", "Cos", True))
    assert [cause.partition(": ")[2].partition(" (")[0] for cause in causes(found)] == [
        "Sin -> Cos"
    ]
