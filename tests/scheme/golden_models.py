"""A small model for each rule about objects, checkpoints and files, and the graphs as models.

Each function yields `(name, files)`. Release 1.0 computed their IDs, so never edit one.
"""

from tests.scheme import golden_graphs, tables
from tests.scheme.building import (
    FLOAT,
    OBJECT_GRAPH,
    STRING,
    UNKNOWN_FIELD,
    call,
    checkpoint,
    entries,
    floats,
    function,
    graph,
    model,
    node,
    pattern,
    references,
    shape,
    stored_strings,
    text,
)
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view


def variable(name=b"v", **fields):
    return {"variable": {"dtype": FLOAT, "shape": shape(2), "name": name, **fields}}


def holder(identifier=b"_generic_user_object", **children):
    return {
        "user_object": {"identifier": identifier, "metadata": b"{}"},
        "children": references(**children),
    }


def stored_as(key):
    return {"attributes": [{"name": b"VALUE", "full_name": b"shown", "checkpoint_key": key}]}


def tf2(objects, stored, meta=None, **captures):
    """`stored` is the checkpoint's object graph. `captures` gives each function's bound inputs."""
    meta = meta or graph(functions=[function(name) for name in captures])
    traces = entries(**{name: {"bound_inputs": bound} for name, bound in captures.items()})
    meta.object_graph_def.CopyFrom(view.SavedObjectGraph(nodes=objects, concrete_functions=traces))
    tensors = {"a": floats(2), "b": (FLOAT, (2,), b"12345678")}
    if stored is not None:
        copy = view.TrackableObjectGraph(nodes=stored).SerializeToString()
        tensors[OBJECT_GRAPH] = STRING, (), stored_strings(copy)
    return model(meta, **checkpoint(tensors))


def tensor_rules():
    for number, (name, size) in [*tables.DTYPES.items(), (99, ("unknown", None))]:
        data = stored_strings(*[b"ab"] * 6) if number == STRING else pattern(6 * (size or 3))
        yield name, model(graph(), **checkpoint({"w": (number, (2, 3), data)}))
    for name, sizes in (("scalar", ()), ("empty", (0, 3)), ("chunks", (2**19 + 1,))):
        yield name, model(graph(), **checkpoint({"w": floats(*sizes)}))
    yield "big-endian", model(graph(), **checkpoint({"w": floats(2)}, big_endian=True))
    yield "tf1-object-graph", model(graph(), **checkpoint({OBJECT_GRAPH: floats(2)}))


def file_rules():
    near_misses = [".gitkeep", "desktop.ini", "thumbs.db", "a.DS_Store", "_a", "a.tfe-tmp-0a"]
    for name in tables.CLUTTER + near_misses:
        yield f"assets/{name}", model(graph(), **{f"assets/{name}": b"1", f"assets/b/{name}": b""})
    yield "assets/chunks", model(graph(), **{"assets/large": pattern(2**21 + 1)})
    for name in ("assets.extra/warmup", "keras_metadata.pb", "variables/table.bin", "model.tflite"):
        yield name, model(graph(), **{name: b"1"})
    tagged = [
        graph(node("y", op, "x"), meta_info_def={"tags": tags})
        for op, tags in (("Sin", [b"z", b"a", b"z"]), ("Cos", [b"a"]), ("Tan", [b"a"]))
    ]
    yield "meta-graphs", model(*tagged)
    yield "unknown-field", {"saved_model.pb": model(graph())["saved_model.pb"] + UNKNOWN_FIELD}


def variable_rules():
    collected = view.VariableDef(
        variable_name=b"w:0",
        initializer_name=b"assign",
        trainable=True,
        save_slice_info_def={"full_name": b"whole", "full_shape": [4]},
    )
    nodes = (
        node("w", "VariableV2", dtype={"type": FLOAT}, shape={"shape": shape(2)}),
        node("assign", "Assign", "w", "x"),
        node("restore", "Assign", "w", "file"),
        text("file", b"model"),
        node("y", "Neg", "x"),
    )
    saver = {"restore_op_name": b"restore", "filename_tensor_name": b"file:0", "max_to_keep": 5}
    files = checkpoint({"w": floats(2)})
    for key in [*tables.VARIABLE_COLLECTIONS, "my_variables"]:
        listed = entries(**{key: {"bytes_list": {"value": [collected.SerializeToString()]}}})
        yield key, model(graph(*nodes, collection_def=listed, saver_def=saver), **files)
        yield f"{key}/no-saver", model(graph(*nodes, collection_def=listed), **files)
    yield "frozen", model(graph(saver_def=saver))


def checkpoint_rules():
    def slots(*names):
        return [
            {"original_variable_node_id": 1, "slot_name": name, "slot_variable_node_id": 2 + i}
            for i, name in enumerate(names)
        ]

    objects = [holder(p=1, q=2), variable(b"a"), variable(b"b")]
    leaves = [stored_as(b"a"), stored_as(b"b")]
    yield "matched", tf2(objects, [{"children": references(p=1, q=2)}, *leaves])
    yield "swapped", tf2(objects, [{"children": references(p=2, q=1)}, *leaves])
    yield "by-name", tf2(objects, None)
    for name, children in {
        "other-name": {"p": 1, "r": 2},
        "one-for-two": {"p": 1, "q": 1},
        "out-of-range": {"p": 1, "q": 9},
        "unreached": {"p": 1},
    }.items():
        yield f"in-full/{name}", tf2(objects, [{"children": references(**children)}, *leaves])
    optimizer = [{**holder(p=1), "slot_variables": slots(b"m")}, variable(), variable()]
    for name, slot in (("slot", b"m"), ("in-full/other-slot", b"v")):
        root = {"children": references(p=1), "slot_variables": slots(slot)}
        yield name, tf2(optimizer, [root, *leaves])
    twice = [{**holder(p=1), "slot_variables": slots(b"m", b"m")}, *[variable()] * 3]
    yield "two-slots-of-one-name", tf2(twice, [{}])
    bound = [{"children": references(p=1)}, stored_as(OBJECT_GRAPH.encode())]
    yield "object-graph-bound", tf2(objects, bound)
    fetch = text("keys", OBJECT_GRAPH.encode()), node("y", "RestoreV2", "x", "keys")
    yield "object-graph-read", tf2(objects, [{}], graph(*fetch, node("z", "Neg", "y")))


def object_rules():
    spec = {"fullargspec": {"string_value": b"x"}, "is_method": True, "jit_compile": 1}
    bare = {"concrete_function_name": b"g", "argument_keywords": [b"x"], "function_spec": spec}
    objects = [
        {
            **holder(z=1, f=2, bare=3, c=4),
            "dependencies": references(first=5),
            "saveable_objects": entries(table={"save_function": 9, "restore_function": 9}),
        },
        holder(b"trackable_dict_wrapper", z=6, a=5),
        {"function": {"concrete_functions": [b"f"], "function_spec": spec}},
        {"bare_concrete_function": bare},
        {"constant": {"operation": b"c"}},
        {"resource": {"device": b"/CPU:0"}, "registered_name": b"Mine", "registered_saver": b"S"},
        variable(experimental_distributed_variable_components=[{"name": b"r0", "device": b"d"}]),
        {"asset": {"asset_file_def_index": 0}},
        {"captured_tensor": {"name": b"body:0", "concrete_function": b"f"}},
        {"function": {"concrete_functions": [b"h"]}},
        {"resource": {}},
        {"captured_tensor": {"name": b"gone:0", "concrete_function": b"f"}},
    ]
    meta = graph(
        text("c", b"value"),
        functions=[function(name) for name in "fgh"],
        asset_file_def=[{"filename": b"vocab.txt", "tensor_info": {"name": b"c:0"}}],
    )
    yield "every-kind", tf2(objects, [{}], meta, f=[6, 4, 7], g=[8, 11], h=[5])
    for marks in (("_all_variables", "_misc_assets"), ("_all_variables", "other")):
        root = holder(**dict(zip(marks, (1, 2), strict=True)), weights=3)
        members = holder(b"trackable_list_wrapper", **{"0": 4, "1": 3})
        yield f"archive/{marks[1]}", tf2([root, members, holder(), variable(), variable()], [{}])


def seed_rules():
    def archive(name=b"dropout/seed_generator_state", op="StatefulPartitionedCall", **captures):
        restore = function(
            "restore",
            text("keys", b"a"),
            node("read", "RestoreV2", "file", "keys:output:0"),
            node("copy", "Identity", "read:tensors:0"),
            node("assign", "AssignVariableOp", "handle", "copy:output:0"),
            arguments=("file", "handle"),
        )
        meta = graph(
            node("seed", "VarHandleOp", shared_name=b"seed"),
            node("restore", op, "x", "seed", f=call("restore")),
            node("y", "Neg", "x"),
            functions=[restore, function("f")],
            saver_def={"restore_op_name": b"restore"},
        )
        objects = [holder(_all_variables=1, _misc_assets=1, seed=2), holder(), variable(name)]
        return tf2(objects, [{"children": references(seed=1)}, stored_as(b"a")], meta, **captures)

    for op in [*tables.CALL_OPS, "RemoteCall"]:
        yield op, archive(op=op)
    yield "captured", archive(f=[2])
    yield "other-name", archive(b"dropout/state")


GROUPS = {
    "tensor": tensor_rules,
    "file": file_rules,
    "variable": variable_rules,
    "checkpoint": checkpoint_rules,
    "object": object_rules,
    "seed": seed_rules,
}


def cases():
    """Every case as `{name: files}`. Those that name an asset get it."""
    found = {
        f"{group}/{name}": model(meta)
        for group, make in golden_graphs.GROUPS.items()
        for name, meta in make()
    }
    found |= {f"{group}/{name}": files for group, make in GROUPS.items() for name, files in make()}
    for files in found.values():
        if b"vocab.txt" in files["saved_model.pb"]:
            files["assets/vocab.txt"] = b"cat\n"
    return found
