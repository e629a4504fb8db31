"""Looking through calls ends, and explains the change, on graphs that TensorFlow would refuse."""

import random

from tests.scheme.building import call, function, graph, node
from tf_fingerprint_ext.comparison.structure import graph_changes
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm


def tangle(rng):
    """Has recursion, cycles, missing functions, and calls with the wrong inputs and outputs."""

    def body(first, port):
        nodes = []
        for i in range(rng.randint(1, 4)):
            sources = [first, first, *(f"n{j}:{port}{rng.randrange(2)}" for j in range(i + 1))]
            inputs = rng.choices(sources, k=rng.randint(0, 2))
            op = rng.choice(["Sin", "Cos", "Identity", "PartitionedCall", "PartitionedCall"])
            callee = {"f": call(f"f{rng.randrange(6)}")} if op == "PartitionedCall" else {}
            nodes.append(node(f"n{i}", op, *inputs, **callee))
        return nodes

    functions = [function(f"f{i}", *body("a", "output:")) for i in range(5)]
    return CanonicalForm(graph(*body("x", ""), functions=functions), None)


def test_tangled_calls():
    rng, inlined = random.Random(1), 0
    for _ in range(600):
        changes = list(graph_changes("program", [tangle(rng)], [tangle(rng)]))
        inlined += any("out of a call" in change.what for change in changes)
    assert inlined > 10
