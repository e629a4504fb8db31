"""A small graph for each row of each table, and for each rule of the canonical form.

Each function yields `(name, MetaGraph)`. Release 1.0 computed their IDs, so never edit one.
"""

from tests.scheme import tables
from tests.scheme.building import (
    UNKNOWN_FIELD,
    attributes,
    call,
    entries,
    function,
    graph,
    node,
    shape,
    text,
)
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view


def two(op, first, second):
    return graph(node("a", op, **first), node("b", op, **second), node("y", "Sub", "a", "b"))


def calling(*functions, names=("f",)):
    calls = [node(f"c{i}", "PartitionedCall", "x", f=call(name)) for i, name in enumerate(names)]
    total = node("y", "AddN", *(each.name.decode() for each in calls))
    return graph(*calls, total, functions=functions)


def attribute_rules():
    listed = tables.DROPPED_ATTRIBUTES + tables.NUMBERED_ATTRIBUTES + tables.PRESENCE_ATTRIBUTES
    for key in [*listed, "align_corners", "container", "_output_shapes", "_XlaMustCompile"]:
        yield key, two("Op", {key: b"p"}, {key: b"q"})
        yield f"{key}/empty-or-number", two("Op", {key: b""}, {key: 3})
    for key in tables.NUMBERED_ATTRIBUTES:
        yield f"{key}/equal", two("Op", {key: b"p"}, {key: b"p"})
    anonymous = {"shared_name": tables.ANONYMOUS_RESOURCE}
    yield "anonymous", two("VarHandleOp", anonymous, anonymous)
    for name in (b"RangeDataset:1", b"MapDatasetV2:40", b"Dataset:3", b"rows:1", b"MapDataset"):
        metadata = b"\n%c%b" % (len(name), name)
        yield f"metadata/{name.decode()}", graph(node("y", "Op", "x", metadata=metadata))
    values = {
        "floats": {"list": {"f": [1, 2]}},
        "shape": {"shape": shape(-1, 2)},
        "tensor": {"tensor": {"dtype": 1, "tensor_content": b"abcd"}},
        "functions": {"list": {"func": [call("f")["func"], call("Neg")["func"]]}},
        "bound": call("f", inner=call("f", T={"type": 1}), k=2),
    }
    yield "kinds-of-value", graph(node("y", "Op", "x", **values), functions=[function("f")])
    large = {"tensor": {"dtype": 4, "tensor_content": b"ab" * 2**20}}
    yield "large", graph(node("y", "Const", dtype={"type": 4}, value=large))
    repeated = graph(node("y", "Op", "x", k=1))
    repeated.graph_def.node[1].attr.extend([*attributes(k=2), b"", b"\x12\x02\x18\x01\x0a\x01j"])
    yield "repeated-and-reordered", repeated


def op_rules():
    for op in [*tables.RESOURCE_OPS, "Custom", "AnonymousIteratorV3"]:
        meta = two(op, {}, {"shared_name": b"a"})
        meta.meta_info_def.stripped_op_list.op.add(name=b"Custom").attr.add(name=b"shared_name")
        yield op, meta
    yield "TemporaryVariable", two("TemporaryVariable", {}, {"var_name": b"a"})
    for op in [*tables.SELF_NAMING_OPS, "ScalarSummary"]:
        yield op, graph(node("y", op, "x"))
    for op in tables.BACK_EDGE_OPS:
        loops = [
            each
            for i in range(6)
            for each in (
                node(f"merge{i}", "Merge", "x", f"next{i}"),
                node(f"next{i}", op, f"merge{i}", k=i),
            )
        ]
        yield op, graph(*loops, node("y", "NoOp", *(f"^merge{i}" for i in range(6))))


def function_rules():
    for key in [*tables.SEED_ATTRIBUTES, "seed3"]:
        for seed in (0, 5):
            twins = [function(name, node("draw", "RandomUniform", **{key: seed})) for name in "fg"]
            yield f"twins/{key}={seed}", calling(*twins, names="fg")
    tables_ = [function(name, node("table", "Table", shared_name=b"t")) for name in "fg"]
    yield "shared-resource", calling(*tables_, names="fg")
    outer = function("f", node("inner", "g", "a"), node("last", "Neg", "inner:out:0"))
    yield "called-as-op", calling(outer, function("g"))
    yield "recursive", calling(function("f", node("again", "If", "a", f=call("f"))))
    cycle = [function(a, node("next", "If", "a", f=call(b))) for a, b in ("fg", "gh", "hg")]
    yield "mutually-recursive", calling(*cycle)
    group = [function(n, node("body", n.upper(), "a"), api_implements=b"lstm_1") for n in "fgh"]
    yield "group", calling(*group)

    effects = [node(f"e{i}", "Print", "a", f"^e{i - 1}" if i % 2 else "a:0", k=i) for i in range(8)]
    dead = [node(f"d{i}", "Sin", f"e{i}:z:1") for i in range(4)]
    cyclic = [node("p", "Cos", "q:z:0"), node("q", "Tan", "p:z:0")]
    busy = function("f", *effects, *dead, *cyclic, node("body", "Neg", "b"), arguments="ab")
    busy.MergeFrom(
        view.FunctionDef(
            signature={"control_output": [b"one"], "is_stateful": True, "summary": b"Text."},
            control_ret=entries(one=b"e7", two=b"e5", three=b"e3"),
            arg_attr=[{"key": 1, "value": {"attr": attributes(_user_specified_name=b"b", k=1)}}],
            resource_arg_unique_id=[{"key": 0, "value": 4}, {"key": 1, "value": 4}],
        )
    )
    yield "effects-and-dead-code", calling(busy)
    for name, readers in (
        ("unread", []),
        ("message", [node("r", "Assert", "a", "s:output:0")]),
        ("condition", [node("r", "Assert", "s:output:0")]),
        ("printed", [node("r", "PrintV2", "s:output:0")]),
    ):
        body = text("s", b"dense_1"), *readers, node("body", "Neg", "a")
        yield f"string/{name}", calling(function("f", *body))
    aliased = calling(function("f"), function("g", node("body", "Sin", "a")))
    aliased.meta_info_def.MergeFrom(view.MetaInfoDef(function_aliases=entries(g=b"tpu", h=b"no")))
    yield "alias", aliased


def gradient_rules():
    for op_type in (b"CustomGradient-12", b"PartitionedCall-3", b"CustomGradient-", b"Guided-1"):
        yield op_type.decode(), graph(node("y", "Op", "x", _gradient_op_type=op_type))
    meta = graph(node("y", "Op", "x", _gradient_op_type=b"Mine"), functions=[function("grad")])
    meta.graph_def.library.registered_gradients.add(
        gradient_func=b"grad", registered_op_type=b"Mine"
    )
    yield "registered", meta
    for name in (b"grad", b"absent"):
        meta = calling(function("f"), function("grad", node("body", "Sin", "a", f=call("f"))))
        meta.graph_def.library.gradient.add(function_name=b"f", gradient_func=name)
        yield f"tf1/{name.decode()}", meta


def collection_rules():
    roots = [*tables.INIT_COLLECTIONS, *tables.INITIALIZER_COLLECTIONS, "saved_model_train_op"]
    nodes = node("one", "Init", k=1), node("two", "Init", k=2), node("y", "Neg", "x")
    for key in [*roots, "update_ops"]:
        listed = entries(**{key: {"node_list": {"value": [b"one", b"two:0"]}}})
        yield key, graph(*nodes, collection_def=listed)
    every = entries(**{key: {"node_list": {"value": [b"one"]}} for key in roots})
    yield "all-roots", graph(*nodes, collection_def=every)
    for key in ("__saved_model_init_op", "__saved_model_train_op"):
        signature = entries(**{key: {"outputs": entries(op={"name": b"one"})}})
        yield f"{key}/alone", graph(*nodes, signature_def=signature)
        meta = graph(*nodes)
        meta.signature_def.add(**signature[0])
        yield key, meta
    asset = view.AssetFileDef(tensor_info={"name": b"path:0"}, filename=b"vocab.txt")
    packed = {"any_list": {"value": [{"value": asset.SerializeToString()}]}}
    started = {"node_list": {"value": [b"init"]}}
    for reader in ("x", "path"):
        nodes = text("path", b"/a/vocab.txt"), node("init", "Init", "path"), node("y", "Op", reader)
        old = entries(legacy_init_op=started, saved_model_assets=packed)
        yield f"asset/{reader}/collection", graph(*nodes, collection_def=old)
        yield f"asset/{reader}/by-name", graph(*nodes, collection_def=old, signature_def=[])
        yield f"asset/{reader}/field", graph(*nodes, collection_def=old[:1], asset_file_def=[asset])


def signature_rules():
    def returning(info, **fields):
        signature = {"outputs": entries(y=info), **fields}
        nodes = (node(name, name.upper(), "x") for name in "abc")
        return graph(*nodes, signature_def=entries(serve=signature))

    dense = {"name": b"a:1", "dtype": 1, "tensor_shape": shape(-1, 2)}
    coo = {
        "values_tensor_name": b"a:0",
        "indices_tensor_name": b"b:0",
        "dense_shape_tensor_name": b"c:0",
    }
    spec = {"tensor_spec_value": {"name": b"shown", "shape": shape(3), "dtype": 9}}
    bounded = {"bounded_tensor_spec_value": {"name": b"shown", "minimum": {"int_val": [1]}}}
    state = [
        {"dict_value": {"fields": entries(z=spec, a=bounded)}},
        {"named_tuple_value": {"name": b"Pair", "values": entries(z=spec, a={"none_value": {}})}},
        {"list_value": {"values": [spec, {"float64_value": 1}, {"int64_value": -1}]}},
    ]
    composite = {
        "type_spec": {"type_spec_class": 3, "type_state": {"tuple_value": {"values": state}}},
        "components": [dense, {"coo_sparse": coo}],
    }
    yield "dense", returning(dense, method_name=b"predict", defaults=entries(x={"int_val": [4]}))
    yield "op", returning({"name": b"a"})
    yield "sparse", returning({"coo_sparse": coo, "dtype": 1})
    yield "composite", returning({"composite_tensor": composite})


def other_fields():
    def base():
        return calling(function("f"))

    ignored = base()
    ignored.graph_def.node[1].device = b"/GPU:0"
    ignored.graph_def.node[1].experimental_debug_info.original_node_names.append(b"old")
    ignored.graph_def.versions.producer = 1234
    ignored.meta_info_def.tensorflow_version = b"9.9"
    yield "ignored", ignored
    typed = base()
    typed.graph_def.node[1].experimental_type.type_id = 3
    yield "full-type", typed
    for name, place in {
        "meta": lambda meta: meta,
        "info": lambda meta: meta.meta_info_def,
        "graph": lambda meta: meta.graph_def,
        "node": lambda meta: meta.graph_def.node[1],
        "library": lambda meta: meta.graph_def.library,
        "function": lambda meta: meta.graph_def.library.function[0],
        "argument": lambda meta: meta.graph_def.library.function[0].signature.input_arg[0],
        "signature": lambda meta: meta.signature_def[0].value,
    }.items():
        meta = base()
        place(meta).MergeFromString(UNKNOWN_FIELD)
        yield f"unknown/{name}", meta


GROUPS = {
    "attribute": attribute_rules,
    "op": op_rules,
    "function": function_rules,
    "gradient": gradient_rules,
    "collection": collection_rules,
    "signature": signature_rules,
    "field": other_fields,
}
