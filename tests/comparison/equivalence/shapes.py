"""Writes graphs that are long, deep or full of calls, each with or without a wrapper around it."""

from tensorflow.core.protobuf import saved_model_pb2

FLOAT = 1


def _node(nodes, name, op, source, callee=None):
    node = nodes.add(name=name, op=op, input=[source])
    if callee:
        node.attr["f"].func.name = callee
        node.attr["Tin"].list.type.append(FLOAT)
        node.attr["Tout"].list.type.append(FLOAT)
    else:
        node.attr["T"].type = FLOAT


def _function(meta, name, steps):
    """A chain of steps. One that starts with a small letter calls the function of that name."""
    function = meta.graph_def.library.function.add()
    function.signature.name = name
    function.signature.input_arg.add(name="x", type=FLOAT)
    function.signature.output_arg.add(name="y", type=FLOAT)
    last = "x"
    for i, step in enumerate(steps):
        callee = step if step[0].islower() else None
        _node(function.node_def, f"n{i}", "PartitionedCall" if callee else step, last, callee)
        last = f"n{i}:{'output' if callee else 'y'}:0"
    function.ret["y"] = last


def write(path, functions, wrapped=False):
    """Saves a model whose signature calls the last of `functions`, given as {name: steps}."""
    model = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    meta = model.meta_graphs.add()
    meta.meta_info_def.tags.append("serve")
    functions = {**functions, **({"wrapper": [[*functions][-1]]} if wrapped else {})}
    for name, steps in functions.items():
        _function(meta, name, steps)
    meta.graph_def.node.add(name="x", op="Placeholder").attr["dtype"].type = FLOAT
    _node(meta.graph_def.node, "y", "PartitionedCall", "x", [*functions][-1])
    signature = meta.signature_def["serving_default"]
    signature.inputs["x"].name, signature.outputs["y"].name = "x:0", "y:0"
    path.mkdir()
    (path / "saved_model.pb").write_bytes(model.SerializeToString())
    return path


def long(size, op="Sin"):
    return {"f": [op, *["Neg"] * size]}


def deep(size, op="Sin"):
    return {"f0": [op], **{f"f{i}": ["Neg", f"f{i - 1}"] for i in range(1, size)}}


def repeated(size, op="Sin"):
    """One function of `size` nodes, called `size` times."""
    return {"f": [op, *["Neg"] * size], "g": ["f"] * size}


def doubling(size, op="Sin"):
    """Each function calls the one before it twice, so inlining gives 2**size nodes."""
    return {"f0": [op], **{f"f{i}": [f"f{i - 1}"] * 2 for i in range(1, size + 1)}}


def diamonds(size, op="Sin"):
    """As `doubling`, but no function calls another more than once."""
    functions = {"f0": [op]}
    for i in range(1, size + 1):
        functions |= {f"a{i}": [f"f{i - 1}"], f"b{i}": [f"f{i - 1}"], f"f{i}": [f"a{i}", f"b{i}"]}
    return functions
