"""Gives everything in a MetaGraph that TensorFlow named by chance a stable name and place."""

from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.publishing.rewriting import generated, local_names
from tf_fingerprint_ext.publishing.rewriting.debug_info import Renamed, stable_debug_info
from tf_fingerprint_ext.publishing.rewriting.shared_names import SharedNames
from tf_fingerprint_ext.scheme import rules


def rewrite_names(meta: view.MetaGraphDef, numbers: generated.Numbers) -> Renamed:
    """Rewrites `meta`, whose maps must be sorted, and keeps them so."""
    shared = SharedNames(meta, numbers)
    objects, library = meta.object_graph_def, meta.graph_def.library
    captured = [(o.captured_tensor, o.captured_tensor.concrete_function) for o in objects.nodes]
    for obj in objects.nodes:
        _rewrite_object(obj, shared)
    for node in meta.graph_def.node:
        local_names.rewrite_node(node, shared, {})

    # A library may hold one function twice.
    functions: dict[bytes, list[view.FunctionDef]] = {}
    for function in library.function:
        functions.setdefault(function.signature.name, []).append(function)
    captures = {entry.key: len(entry.value.bound_inputs) for entry in objects.concrete_functions}
    nodes = {}
    for name in shared.in_order_of_use():
        function, *copies = functions[name]
        explicit = len(function.signature.input_arg) - captures[name] if name in captures else 0
        nodes[name] = local_names.rewrite_function(function, shared, explicit)
        for copy in copies:
            copy.CopyFrom(function)
    for tensor, owner in captured:
        if owner in nodes:
            tensor.name = local_names.renamed(tensor.name, nodes[owner])

    _rewrite_tables(meta, shared)
    renamed = Renamed(shared.functions, nodes)
    if meta.graph_def.HasField("debug_info"):
        meta.graph_def.debug_info.CopyFrom(stable_debug_info(meta.graph_def.debug_info, renamed))
    return renamed


def _rewrite_object(obj: view.SavedObject, shared: SharedNames) -> None:
    if obj.HasField("function"):
        traces = obj.function.concrete_functions
        traces[:] = [shared.function(name) for name in traces]
    elif obj.HasField("bare_concrete_function"):
        bare = obj.bare_concrete_function
        bare.concrete_function_name = shared.function(bare.concrete_function_name)
    elif obj.HasField("captured_tensor"):
        tensor = obj.captured_tensor
        tensor.concrete_function = shared.function(tensor.concrete_function)


def _rewrite_tables(meta: view.MetaGraphDef, shared: SharedNames) -> None:
    """Renames and sorts the lists that have a row for a function. Their order means nothing."""
    library = meta.graph_def.library
    library.function.sort(key=lambda function: function.signature.name)
    for pair in library.gradient:
        pair.function_name = shared.function(pair.function_name)
        pair.gradient_func = shared.function(pair.gradient_func)
    library.gradient.sort(key=lambda pair: pair.function_name)

    for row in library.registered_gradients:
        row.gradient_func = shared.function(row.gradient_func)
    for row in sorted(library.registered_gradients, key=lambda row: row.gradient_func):
        row.registered_op_type = shared.value(rules.GRADIENT_ATTRIBUTE, row.registered_op_type)
    library.registered_gradients.sort(key=lambda row: row.registered_op_type)

    for entries in (meta.object_graph_def.concrete_functions, meta.meta_info_def.function_aliases):
        for entry in entries:
            entry.key = shared.traced(entry.key)
        if entries:
            entries.sort(key=lambda entry: entry.key)
