"""Seeded changes to a MetaGraph. Some change what it computes, and some do not."""

from tensorflow.core.framework import attr_value_pb2

TWINS = [
    ("AddV2", "Sub", "Mul", "Maximum"),
    ("Tanh", "Sin", "Cos", "Neg"),
    ("AssignAddVariableOp", "AssignSubVariableOp", "AssignVariableOp"),
    ("RandomUniform", "RandomStandardNormal"),
    ("StatefulPartitionedCall", "PartitionedCall"),
    ("If", "StatelessIf"),
    ("Greater", "Less"),
]
MUTATIONS = []


def mutation(change):
    MUTATIONS.append(change)
    return change


def mutate(meta, rng):
    """Applies one mutation, and returns its name."""
    while True:
        change = rng.choice(MUTATIONS)
        try:
            change(meta, rng)
        except (IndexError, ValueError):  # The graph has no place for it.
            continue
        return change.__name__


def functions(meta):
    return [f for f in meta.graph_def.library.function if "traced_save" not in f.signature.name]


def pick(meta, rng, wanted):
    """A node that is wanted, and the nodes around it."""
    bodies = [meta.graph_def.node, *(f.node_def for f in functions(meta))]
    return rng.choice([(node, body) for body in bodies for node in body if wanted(node)])


def data(node):
    return [source for source in node.input if not source.startswith("^")]


def earlier(node, body):
    return list(body)[: list(body).index(node)]


def swap(items, rng, count):
    i, j = rng.sample(range(count), 2)
    items[i], items[j] = items[j], items[i]


@mutation
def swap_operands(meta, rng):
    node, _ = pick(meta, rng, lambda n: len(data(n)) > 1)
    swap(node.input, rng, len(data(node)))


@mutation
def read_another_tensor(meta, rng):
    node, body = pick(meta, rng, data)
    sources = [source for other in earlier(node, body) for source in data(other)]
    node.input[rng.randrange(len(data(node)))] = rng.choice(sources)


@mutation
def change_op(meta, rng):
    twins = rng.choice(TWINS)
    node, _ = pick(meta, rng, lambda n: n.op in twins)
    node.op = rng.choice([op for op in twins if op != node.op])


@mutation
def change_constant(meta, rng):
    node, _ = pick(meta, rng, lambda n: n.op == "Const" and n.attr["value"].tensor.float_val)
    node.attr["value"].tensor.float_val[0] += 1


@mutation
def change_attribute(meta, rng):
    key = rng.choice(["seed", "seed2", "transpose_a", "transpose_b"])
    is_seed = key.startswith("seed")
    node, _ = pick(meta, rng, lambda n: n.op.startswith("Random" if is_seed else "MatMul"))
    value = {"i": rng.randint(1, 3)} if is_seed else {"b": rng.random() < 0.5}
    node.attr[key].CopyFrom(attr_value_pb2.AttrValue(**value))


@mutation
def drop_control_edge(meta, rng):
    node, _ = pick(meta, rng, lambda n: len(n.input) > len(data(n)))
    del node.input[rng.randrange(len(data(node)), len(node.input))]


@mutation
def add_control_edge(meta, rng):
    node, body = pick(meta, rng, lambda n: n.op not in ("Placeholder", "VarHandleOp"))
    node.input.append("^" + rng.choice(earlier(node, body)).name)


@mutation
def drop_control_output(meta, rng):
    function = rng.choice([f for f in functions(meta) if f.control_ret])
    name = rng.choice(sorted(function.control_ret))
    function.signature.control_output.remove(name)
    target = "^" + function.control_ret.pop(name)
    for node in function.node_def:
        node.input[:] = [source for source in node.input if source != target]


@mutation
def swap_results(meta, rng):
    function = rng.choice([f for f in functions(meta) if len(f.ret) > 1])
    a, b = rng.sample(sorted(function.ret), 2)
    function.ret[a], function.ret[b] = function.ret[b], function.ret[a]


@mutation
def swap_branches(meta, rng):
    node, _ = pick(meta, rng, lambda n: "then_branch" in n.attr)
    a, b = node.attr["then_branch"].func, node.attr["else_branch"].func
    a.name, b.name = b.name, a.name


@mutation
def call_a_copy(meta, rng):
    node, _ = pick(meta, rng, lambda n: n.op.endswith("PartitionedCall"))
    (original,) = (f for f in functions(meta) if f.signature.name == node.attr["f"].func.name)
    copy = meta.graph_def.library.function.add()
    copy.CopyFrom(original)
    copy.signature.name = node.attr["f"].func.name = f"copy_{rng.getrandbits(40)}"


@mutation
def share_a_name(meta, rng):
    node, _ = pick(meta, rng, lambda n: "shared_name" in n.attr)
    other, _ = pick(meta, rng, lambda n: n.op == node.op)
    node.attr["shared_name"].s = rng.choice([other.attr["shared_name"].s, b"fresh"])


@mutation
def swap_restored_keys(meta, rng):
    node, _ = pick(meta, rng, lambda n: n.name.endswith("RestoreV2/tensor_names"))
    keys = node.attr["value"].tensor.string_val
    swap(keys, rng, len(keys))


@mutation
def swap_captures(meta, rng):
    traces = meta.object_graph_def.concrete_functions
    bound = traces[rng.choice([n for n in sorted(traces) if "signature" in n])].bound_inputs
    swap(bound, rng, len(bound))


@mutation
def swap_outputs(meta, rng):
    outputs = meta.signature_def[rng.choice(sorted(meta.signature_def))].outputs
    a, b = (outputs[key] for key in rng.sample(sorted(outputs), 2))
    a.name, b.name = b.name, a.name


@mutation
def declare_another_shape(meta, rng):
    function = rng.choice(functions(meta))
    shapes = function.attr["_input_shapes"].list.shape
    index = rng.choice([i for i, shape in enumerate(shapes) if shape.dim])
    for shape in (shapes[index], *function.arg_attr[index].attr["_output_shapes"].list.shape):
        shape.dim[0].size = 3


@mutation
def insert_identity(meta, rng):
    node, body = pick(meta, rng, lambda n: n.op in TWINS[0] + TWINS[1])
    identity = body.add(name=f"same_{rng.getrandbits(40)}", op="Identity", input=node.input[:1])
    identity.attr["T"].CopyFrom(node.attr["T"])
    node.input[0] = identity.name + ("" if node in meta.graph_def.node else ":output:0")
