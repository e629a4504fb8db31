"""Builds, renames and reorders MetaGraphs with TensorFlow's own protos."""

from tensorflow.core.framework import attr_value_pb2
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

import tf_fingerprint_ext as tfe

FLOAT, STRING = 1, 7


def program(meta):
    return tfe.fingerprint_meta_graph(meta).program


def clone(meta):
    return meta_graph_pb2.MetaGraphDef.FromString(meta.SerializeToString())


def read(model):
    return saved_model_pb2.SavedModel.FromString(
        (model / "saved_model.pb").read_bytes()
    ).meta_graphs[0]


def write(meta, path):
    path.mkdir(exist_ok=True)
    (path / "saved_model.pb").write_bytes(
        saved_model_pb2.SavedModel(meta_graphs=[meta]).SerializeToString()
    )
    return path


def set_attributes(target, attributes):
    for key, value in attributes.items():
        if not isinstance(value, attr_value_pb2.AttrValue):
            value = attr_value_pb2.AttrValue(**{"s" if isinstance(value, bytes) else "i": value})
        target[key].CopyFrom(value)


def add(nodes, name, op, *inputs, **attributes):
    node = nodes.add(name=name, op=op, input=inputs)
    set_attributes(node.attr, attributes)
    return node


def text(nodes, name, value):
    dtype = attr_value_pb2.AttrValue(type=STRING)
    tensor = attr_value_pb2.AttrValue(tensor={"dtype": STRING, "string_val": [value]})
    return add(nodes, name, "Const", dtype=dtype, value=tensor)


def call(name):
    return attr_value_pb2.AttrValue(func={"name": name})


def served(*nodes):
    """A graph from the input `x` through nodes `(name, op, inputs, attributes)` to the last."""
    meta = meta_graph_pb2.MetaGraphDef()
    add(meta.graph_def.node, "x", "Placeholder")
    for name, op, inputs, attributes in nodes:
        add(meta.graph_def.node, name, op, *inputs, **attributes)
    signature = meta.signature_def["serving_default"]
    signature.inputs["x"].name = "x:0"
    signature.outputs["y"].name = f"{meta.graph_def.node[-1].name}:0"
    return meta


def function(meta, name, op="Neg", **attributes):
    """Adds a function that applies one op to its argument."""
    result = meta.graph_def.library.function.add()
    result.signature.name = name
    result.signature.input_arg.add(name="a", type=FLOAT)
    result.signature.output_arg.add(name="out", type=FLOAT)
    add(result.node_def, "body", op, "a", **attributes)
    result.ret["out"] = "body:y:0"
    return result


def generated(rng):
    """A graph in which every node is reached, and no two unordered nodes look alike."""

    def fill(nodes, sources, port, callees):
        for i in range(rng.randint(3, 12)):
            inputs = rng.choices(sources, k=rng.randint(1, 3))
            if i:  # The chain makes each node reachable, by data or by control.
                inputs.append(rng.choice([sources[-1], f"^n{i - 1}"]))
            inputs += [f"^n{j}" for j in range(i - 1) if rng.random() < 0.2]
            node = add(nodes, f"n{i}", rng.choice(["Add", "Mul", "RandomUniform"]), *inputs, k=i)
            if callees and rng.random() < 0.5:
                node.attr["f"].func.name = rng.choice(callees)
            if rng.random() < 0.2:
                node.attr["shared_name"].s = rng.choice([b"p", b"q"])
            sources.append(f"n{i}{port}:{rng.randint(0, 1)}")
        return sources[-1]

    meta, names = served(), []
    for i in range(rng.randint(1, 4)):
        made = function(meta, f"f{i}", "Call", **({"f": call(names[-1])} if names else {}))
        made.signature.input_arg.add(name="b", type=FLOAT)
        made.ret["out"] = fill(made.node_def, ["a", "b", "body:y:0"], ":z", names)
        made.control_ret["effect"] = "n1"
        names.append(f"f{i}")
    last = fill(meta.graph_def.node, ["x"], "", names)
    add(meta.graph_def.node, "y", "Call", last, f=call(names[-1]))
    meta.signature_def["serving_default"].outputs["y"].name = "y:0"
    return meta


def bodies(meta):
    return [meta.graph_def.node, *(f.node_def for f in meta.graph_def.library.function)]


def renamed(original, rng):
    """Gives every node, argument and function a new name, and follows it through all references."""
    meta = clone(original)

    def names(old):
        return {name: f"r{rng.getrandbits(60)}" for name in old}

    def follow(reference, table):
        name, colon, port = reference.lstrip("^").partition(":")
        return "^" * reference.startswith("^") + table.get(name, name) + colon + port

    def rename_nodes(nodes, table):
        for node in nodes:
            node.name, node.input[:] = table[node.name], [follow(i, table) for i in node.input]
            for value in node.attr.values():
                for target in [value.func] if value.HasField("func") else value.list.func:
                    target.name = functions[target.name]

    library, objects = meta.graph_def.library, meta.object_graph_def
    functions, tables = names(f.signature.name for f in library.function), {}
    for f in library.function:
        table = tables[f.signature.name] = names(
            n.name for n in [*f.signature.input_arg, *f.node_def]
        )
        f.signature.name = functions[f.signature.name]
        rename_nodes(f.node_def, table)
        for arg in f.signature.input_arg:
            arg.name = table[arg.name]
        for references in (f.ret, f.control_ret):
            references.update({key: follow(value, table) for key, value in references.items()})
    for gradient in library.registered_gradients:
        gradient.gradient_func = functions[gradient.gradient_func]

    top = names(node.name for node in meta.graph_def.node)
    rename_nodes(meta.graph_def.node, top)
    infos = [
        i for s in meta.signature_def.values() for i in [*s.inputs.values(), *s.outputs.values()]
    ]
    for info in infos + [asset.tensor_info for asset in meta.asset_file_def]:
        info.name = follow(info.name, top)
    for collection in meta.collection_def.values():
        collection.node_list.value[:] = [follow(name, top) for name in collection.node_list.value]
    for field, value in meta.saver_def.ListFields():
        if isinstance(value, str):
            setattr(meta.saver_def, field.name, follow(value, top))

    for name in list(objects.concrete_functions):
        objects.concrete_functions[functions[name]].CopyFrom(objects.concrete_functions[name])
        del objects.concrete_functions[name]
    for obj in objects.nodes:
        kind = obj.WhichOneof("kind")
        held = getattr(obj, kind)
        if kind == "function":
            held.concrete_functions[:] = [functions[name] for name in held.concrete_functions]
        elif kind == "bare_concrete_function":
            held.concrete_function_name = functions[held.concrete_function_name]
        elif kind == "constant":
            held.operation = top[held.operation]
        elif kind == "captured_tensor":
            held.name = follow(held.name, tables[held.concrete_function])
            held.concrete_function = functions[held.concrete_function]
    return meta


def reordered(original, rng):
    meta = clone(original)
    for items in (*bodies(meta), meta.graph_def.library.function):
        items.sort(key=lambda _: rng.random())
    for node in (node for body in bodies(meta) for node in body):
        controls = [source for source in node.input if source.startswith("^")]
        node.input[len(node.input) - len(controls) :] = rng.sample(controls, len(controls))
    return meta
