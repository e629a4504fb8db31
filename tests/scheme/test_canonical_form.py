"""Properties of the canonical form, on generated and exported graphs. All are seeded."""

import random

import pytest

import tf_fingerprint_ext as tfe
from tests import graphs
from tests.graphs import program
from tests.scheme import tables
from tests.support import RELEASE

EXPORTED = ["affine", "lookup", "busy", "keras2_gru", "keras3_dropout"]
EXEMPT = {*tables.DROPPED_ATTRIBUTES, *tables.NUMBERED_ATTRIBUTES, "_gradient_op_type"}


@pytest.fixture(params=[*range(25), *EXPORTED])
def meta(request):
    if isinstance(request.param, int):
        return graphs.generated(random.Random(request.param))
    return graphs.read(RELEASE / "models" / request.param)


def test_names_do_not_matter(meta):
    rng = random.Random(0)
    assert {tfe.fingerprint_meta_graph(graphs.renamed(meta, rng)) for _ in range(3)} == {
        tfe.fingerprint_meta_graph(meta)
    }


def test_order_does_not_matter(meta):
    rng = random.Random(0)
    assert {program(graphs.reordered(meta, rng)) for _ in range(3)} == {program(meta)}


def reached(meta):
    """Where the nodes that count are, as (body, index). It shares no code with the library."""
    top = {node.name: i for i, node in enumerate(meta.graph_def.node)}
    functions = {f.signature.name: b for b, f in enumerate(meta.graph_def.library.function, 1)}
    names = [i.name for s in meta.signature_def.values() for i in s.outputs.values()]
    pending = [(0, top[n.partition(":")[0]]) for n in [*names, meta.saver_def.restore_op_name] if n]
    bodies = graphs.bodies(meta)
    called = [functions[name] for name in meta.object_graph_def.concrete_functions]
    found = set()
    while pending or called:
        pending += [(b, i) for b in called for i in range(len(bodies[b]))]
        called, place = [], pending.pop()
        if place not in found:
            found.add(place)
            node = bodies[place[0]][place[1]]
            called = [functions[v.func.name] for v in node.attr.values() if v.HasField("func")]
            if place[0] == 0:
                pending += [(0, top[i.lstrip("^").partition(":")[0]]) for i in node.input]
    return sorted(found)


def change_op(node, body, rng):
    node.op += "V9"


def add_attribute(node, body, rng):
    node.attr["_never_heard_of"].i = 1


def add_unknown_field(node, body, rng):
    node.MergeFromString(b"\xf8\x07\x01")


def change_attribute(node, body, rng):
    blankable = node.op == "Const" and node.attr["dtype"].type == graphs.STRING
    keys = sorted(set(node.attr) - EXEMPT - ({"value"} if blankable else set()))
    if not keys:
        return False
    value = node.attr[rng.choice(keys)]
    if value.HasField("tensor"):
        value.tensor.tensor_content += b"\1"
    else:
        value.i += 1
    return None


def change_edge(node, body, rng):
    data = [i for i, source in enumerate(node.input) if ":" in source]
    if not data:
        return False
    at = rng.choice(data)
    node.input[at] += "1"
    return None


def swap_operands(node, body, rng):
    if len(node.input) < 2 or node.input[1][0] == "^" or node.input[0] == node.input[1]:
        return False
    node.input[0], node.input[1] = node.input[1], node.input[0]
    return None


def add_control_edge(node, body, rng):
    free = [
        other.name
        for other in body
        if f"^{other.name}" not in node.input and other.name != node.name
    ]
    if not free:
        return False
    node.input.append(f"^{rng.choice(free)}")
    return None


@pytest.mark.parametrize(
    "change",
    [
        change_op,
        add_attribute,
        add_unknown_field,
        change_attribute,
        change_edge,
        swap_operands,
        add_control_edge,
    ],
)
def test_any_change_to_a_reached_node_matters(meta, change):
    rng, before, places = random.Random(1), tfe.fingerprint_meta_graph(meta), reached(meta)
    for b, i in rng.sample(places, min(len(places), 12)):
        edited = graphs.clone(meta)
        body = graphs.bodies(edited)[b]
        if change(body[i], body, rng) is not False:
            assert tfe.fingerprint_meta_graph(edited) != before, body[i]


@pytest.mark.parametrize("name", ["affine", "lookup", "busy"])
def test_any_change_to_a_capture_matters(name):
    meta = graphs.read(RELEASE / "models" / name)
    objects = meta.object_graph_def
    targets = {i for f in objects.concrete_functions.values() for i in f.bound_inputs}
    assert len(targets) > 1
    for function, saved in objects.concrete_functions.items():
        for position, current in enumerate(saved.bound_inputs):
            for target in targets - {current}:
                edited = graphs.clone(meta)
                edited.object_graph_def.concrete_functions[function].bound_inputs[position] = target
                assert tfe.fingerprint_meta_graph(edited) != tfe.fingerprint_meta_graph(meta)


@pytest.mark.parametrize("name", EXPORTED)
def test_a_meta_graph_gives_the_parts_of_its_model(name):
    model = RELEASE / "models" / name
    whole, parts = tfe.compute_fingerprint(model), tfe.fingerprint_meta_graph(graphs.read(model))
    assert (parts.program, parts.signatures, parts.objects) == (
        whole.program,
        whole.signatures,
        whole.objects,
    )


def test_only_a_meta_graph_is_accepted():
    with pytest.raises(tfe.FingerprintError, match="Expected a MetaGraphDef, not GraphDef"):
        tfe.fingerprint_meta_graph(graphs.served().graph_def)


def test_a_chain_of_100_000_nodes(tmp_path):
    def chain(first):
        links = [(f"n{i}", "Neg", [f"n{i - 1}"], {}) for i in range(1, 100_000)]
        return graphs.write(graphs.served(("n0", first, ["x"], {}), *links), tmp_path / first)

    changes = tfe.diff(chain("Relu"), chain("Tanh")).changes
    assert [c.what for c in changes if not c.incidental] == ["Relu -> Tanh"]


@pytest.mark.parametrize("depth", [200, 3000])
def test_deeply_nested_functions(depth, tmp_path):
    def nested(innermost):
        meta = graphs.served(("y", "PartitionedCall", ["x"], {"f": graphs.call(f"f{depth}")}))
        graphs.function(meta, "f0", innermost)
        for i in range(1, depth + 1):
            graphs.function(meta, f"f{i}", "PartitionedCall", f=graphs.call(f"f{i - 1}"))
        return graphs.write(meta, tmp_path / innermost)

    changes = tfe.diff(nested("Sin"), nested("Cos")).changes
    assert [str(c) for c in changes if not c.incidental] == ["f0: Sin -> Cos"]
