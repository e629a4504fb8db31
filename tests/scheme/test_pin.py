"""The options of a call that put the graph's file in the pin."""

import pytest

import tf_fingerprint_ext as tfe
from tests.scheme import building

HOST = b"\n\x07\n\x03CPU\x10\x01\n\x07\n\x03GPU\x10\x012\x05*\x010J\x008\x01\x82\x01\x00"
DEBUG_STRIPPER = b"R\x04R\x02X\x01"
JIT = b"R\x04\x1a\x02\x28\x01"


@pytest.mark.parametrize("op", ["PartitionedCall", "StatefulPartitionedCall"])
@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize(
    ("options", "is_pinned"),
    [
        (b"", False),
        (HOST, False),
        (HOST + b"\x10\x08\x28\x02", False),  # Numbers of threads.
        (HOST + b"R\x00", False),
        (HOST + DEBUG_STRIPPER, True),
        (b"R\x00" + JIT + HOST, True),
        ({"placeholder": b"options"}, True),
    ],
)
def test_only_graph_options_count(op, in_function, options, is_pinned, tmp_path):
    def call(name, source, function, options):
        return building.node(name, op, source, f=building.call(function), config_proto=options)

    outer, inner = (b"", options) if in_function else (options, b"")
    meta = building.graph(call("y", "x", "f", outer))
    functions = building.function("f", call("c", "a", "g", inner)), building.function("g")
    meta.graph_def.library.function.extend(functions)
    meta.graph_def.versions.producer = 22
    found = tfe.compute_fingerprint(building.write(building.model(meta), tmp_path))
    assert (found.pin != found.id) == is_pinned
