"""The table of ops against the registry of the installed TensorFlow."""

import re

import pytest

from tests.registry import registered_ops
from tests.support import python
from tf_fingerprint_ext.effects import op_names
from tf_fingerprint_ext.effects.op_table import (
    HARMLESS_ATTRIBUTES,
    HARMLESS_PATHS,
    OPS,
    TAKES_FUNCTIONS,
    Nature,
)

# The names of inputs and attributes by which an op is told where to reach.
PLACE = re.compile(r"file|path|dir(ectory)?$|url|uri$|address|prefix|pattern|token$|_source$")
# These have such a name, and it means something else.
NO_PLACE = {
    "ExperimentalSetStatsAggregatorDataset",
    "RegexFullMatch",
    "RegexReplace",
    "SetStatsAggregatorDataset",
    "StaticRegexFullMatch",
    "StaticRegexReplace",
}


@pytest.fixture(scope="module")
def registry():
    """The ops of TensorFlow itself, without those that a converter in another test registers."""
    own = python("from tests.registry import registered_ops; print(*registered_ops())").split()
    ops = registered_ops()
    return {name: ops[name] for name in own}


def nature(name):
    return OPS[name.encode()].nature


def test_every_registered_op_is_classed(registry):
    assert len(registry) > 1500
    assert [name for name in registry if name.encode() not in OPS] == []


def test_no_op_is_in_two_classes():
    lists = [v for k, v in vars(op_names).items() if k.isupper() and k != "TAKING_FUNCTIONS"]
    assert len(b" ".join(lists).split()) == len(OPS)


def test_no_pure_op_has_state(registry):
    def has_state(op):
        arguments = [*op.input_arg, *op.output_arg]
        named = {attribute.name for attribute in op.attr} & {"shared_name", "seed2"}
        return op.is_stateful or named or any(a.is_ref or a.type == 20 for a in arguments)

    found = [n for n, op in registry.items() if nature(n) is Nature.PURE and has_state(op)]
    # These only lay out weights. They have the seeds of the layer that they serve.
    assert [name for name in found if not re.match("CudnnRNN.*Params", name)] == []


def test_every_op_that_is_told_a_place_reaches_outside(registry):
    def places(op):
        names = [a.name for a in op.input_arg if a.type == 7]
        names += [a.name for a in op.attr if "string" in a.type]
        return any(map(PLACE.search, names))

    inside = {n for n, op in registry.items() if places(op) and nature(n) is not Nature.OUTSIDE}
    assert inside - NO_PLACE == set()


def test_every_op_that_takes_a_function_is_listed(registry):
    taking = {n.encode() for n, op in registry.items() if any("func" in a.type for a in op.attr)}
    assert taking - TAKES_FUNCTIONS == set()


def test_the_exceptions_name_real_inputs_and_attributes(registry):
    for op, (_, indexes) in HARMLESS_PATHS.items():
        inputs = registry[op.decode()].input_arg
        assert [i for i, a in enumerate(inputs) if PLACE.search(a.name)] == list(indexes), op
    for op, (key, _) in HARMLESS_ATTRIBUTES.items():
        assert key.decode() in [attribute.name for attribute in registry[op.decode()].attr], op


@pytest.mark.parametrize(
    ("op", "kinds"),
    [
        ("ReadFile", ("file-read",)),
        ("MatchingFiles", ("file-read",)),
        ("ImmutableConst", ("file-read",)),
        ("WriteFile", ("file-write",)),
        ("CreateSummaryFileWriter", ("file-write",)),
        ("SnapshotDatasetV2", ("file-read", "file-write")),
        ("DebugIdentityV2", ("file-write", "network")),
        ("EagerPyFunc", ("python",)),
        ("RpcCall", ("network",)),
        ("DataServiceDatasetV4", ("network",)),
        ("MlirPassthroughOp", ("unknown-op",)),
        ("DatasetFromGraph", ("file-read", "file-write", "python", "network", "unknown-op")),
        ("MatMul", ()),
        ("AssignVariableOp", ()),
    ],
)
def test_kinds(op, kinds):
    assert OPS[op.encode()].kinds == kinds
