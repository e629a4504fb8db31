"""Runs what TensorFlow itself can call: a signature, a `tf.function` or a frozen graph."""

import contextlib
import functools
import math
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.formats import dtypes, graph_bytes
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running import tensorflow_state
from tf_fingerprint_ext.running.arrays import Batch, in_counting_order, named_outputs, names_text
from tf_fingerprint_ext.running.runner import (
    COARSE_TOLERANCE,
    SMALL_CONSTANT,
    TOLERANCE,
    TOLERANCE_OF_DTYPE,
    Contents,
    RunError,
    Runner,
    Runners,
    RunOptions,
    Table,
    Traits,
    Vocabulary,
)
from tf_fingerprint_ext.running.tensorflow_state import PURPOSE
from tf_fingerprint_ext.support.optional import tensorflow
from tf_fingerprint_ext.text import quoted

_NO_RESULT = ("Const", "Placeholder", "PlaceholderWithDefault")
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_ONLY_WRAPPING = ("Placeholder", "Identity", "NoOp", *_CALLS)
# The dtype of these ops is the precision at which a model computes.
_PRODUCTS = ("MatMul", "BatchMatMulV2", "Einsum", "Conv2D", "Conv3D", "DepthwiseConv2dNative")


def load_saved_model(path: str, options: RunOptions) -> Runners:
    tf = tensorflow(PURPOSE)
    try:
        loaded = tf.saved_model.load(path)
    except ValueError as error:
        if "tags" not in str(error):
            raise
        loaded = tf.saved_model.load(path, tags=["serve"])  # It has several MetaGraphs.
    if runners := runners_of(loaded, options):
        return runners
    raise RunError("has no signature to call. Export it again with `signatures=`")


def load_graph(path: str, options: RunOptions) -> Runners:
    """The inputs are the placeholders, and the outputs are the nodes that nothing reads."""
    tf = tensorflow(PURPOSE)
    graph_def = tf.compat.v1.GraphDef.FromString(graph_bytes.as_binary(Path(path).read_bytes()))
    whole = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph_def, name=""), [])
    read: set[str] = set()
    for node in graph_def.node:
        read.update(name.lstrip("^").partition(":")[0] for name in node.input)
    ops = [whole.graph.get_operation_by_name(node.name) for node in graph_def.node]
    ends = [op for op in ops if op.name not in read and op.outputs and op.type not in _NO_RESULT]
    if not ends or any(len(op.outputs) > 1 for op in ends):
        raise UsageError(
            f"The frozen graph {quoted(path)} does not show which tensors are its outputs: it ends "
            f"in {names_text([op.name for op in ends]) or 'no tensor'}. Import it in Python, and "
            "give a function to `tfe.compare_outputs`."
        )
    feeds = {op.name: op.outputs[0] for op in ops if op.type == "Placeholder" and op.name in read}
    function = whole.prune(list(feeds.values()), {op.name: op.outputs[0] for op in ends})
    specs = {name: tf.TensorSpec(tensor.shape, tensor.dtype) for name, tensor in feeds.items()}
    # Where a graph has lost its version, an import takes a scalar's shape for "any shape". An op
    # that decodes one string does not.
    for node in graph_def.node:
        if node.name in feeds and _is_scalar_string(node):
            specs[node.name] = tf.TensorSpec([], tf.string)
    return {None: FunctionRunner(function, whole, specs, (list(specs.values()), {}))}


def _is_scalar_string(placeholder: Any) -> bool:
    if "shape" not in placeholder.attr or placeholder.attr["dtype"].type != dtypes.STRING:
        return False
    shape = placeholder.attr["shape"].shape
    return not shape.dim and not shape.unknown_rank


def runners_of(obj: Any, options: RunOptions) -> Runners:
    """Those of an object's signatures, or else of its traced functions. There may be none."""
    if signatures := getattr(obj, "signatures", None):
        return {key: _traced(signatures[key], obj) for key in sorted(signatures)}
    if hasattr(obj, "structured_input_signature"):
        return {None: _traced(obj, obj)}
    if getattr(obj, "input_signature", None) is not None:
        return {None: _traced(obj.get_concrete_function(), obj)}
    runners: Runners = {}
    for name in sorted({*getattr(obj, "__dict__", ()), *vars(type(obj))}):
        member: Any = getattr(obj, name, None)
        if getattr(member, "input_signature", None) is not None:
            runners[name] = _traced(member.get_concrete_function(), obj)
    if len(runners) == 1 and options.signature is None:
        return {None: runners.popitem()[1]}  # A lone method's name is no key for the other side.
    return runners


def _traced(function: Any, owner: Any) -> Runner:
    tf = tensorflow(PURPOSE)
    positional, by_name = function.structured_input_signature
    leaves = tf.nest.flatten((positional, by_name))
    specs = [leaf for leaf in leaves if isinstance(leaf, tf.TypeSpec)]
    if not all(isinstance(spec, tf.TensorSpec) for spec in specs):
        return _SparseRunner()
    keys = {id(spec): key for key, spec in by_name.items()}
    names = [keys.get(id(spec)) or spec.name or f"input_{i}" for i, spec in enumerate(specs)]
    if len(set(names)) < len(names):
        names = [f"input_{i}" for i in range(len(names))]
    is_ordered = bool(positional) and not any(isinstance(arg, dict) for arg in positional)
    named_specs = dict(zip(names, specs, strict=True))
    return FunctionRunner(function, owner, named_specs, (positional, by_name), is_ordered)


class _SparseRunner(Runner):
    """It fails only when it is used, so that the model's other signatures can run."""

    _REASON = "takes a sparse or ragged input. Wrap it in a function of dense tensors"

    def __init__(self) -> None:
        self.libraries = {"tensorflow": tensorflow(PURPOSE).__version__}

    def likely_inputs(self) -> None:
        raise RunError(self._REASON)

    def call(self, batch: Batch) -> Batch:
        raise RunError(self._REASON)


class FunctionRunner(Runner):
    def __init__(
        self,
        function: Any,
        owner: Any,
        specs: dict[str, Any],
        structure: tuple[Any, Any],
        ordered_inputs: bool = False,
    ) -> None:
        """`structure` has the `specs` as the function's arguments and keywords."""
        self._tf = tensorflow(PURPOSE)
        self._function = function
        self._owner = owner  # It keeps the function's variables alive.
        self._structure = structure
        self._names = {id(spec): name for name, spec in specs.items()}
        graph = function.graph.as_graph_def()
        self._nodes = list(graph.node)
        for called in graph.library.function:
            self._nodes += called.node_def
        self.libraries = {"tensorflow": self._tf.__version__}
        order = list(specs) if structure[0] else in_counting_order(specs)
        self.inputs = tuple(_stated(name, specs[name]) for name in order)
        is_quantized = any(_is_quantized(variable) for variable in function.variables)
        self.traits = Traits(
            COARSE_TOLERANCE if is_quantized else self._float_tolerance(),
            is_quantized,
            ordered_inputs=ordered_inputs,
        )

    def _float_tolerance(self) -> float:
        tolerance = TOLERANCE
        for node in self._nodes:
            if node.op in _PRODUCTS:
                dtype = dtypes.name(node.attr["T"].type)
                tolerance = max(tolerance, TOLERANCE_OF_DTYPE.get(dtype, TOLERANCE))
        return tolerance

    def call(self, batch: Batch) -> Batch:
        def fed(leaf: Any) -> Any:
            name = self._names.get(id(leaf))
            return leaf if name is None else self._tf.constant(batch[name], leaf.dtype)

        positional, by_name = self._tf.nest.map_structure(fed, self._structure)
        return named_outputs(self._function(*positional, **by_name))

    def identity(self) -> Hashable:
        """Keras exports one function under two keys, each with a wrapper of its own."""
        graph = self._function.graph
        wiring = []
        for op in graph.get_operations():
            if op.type not in _ONLY_WRAPPING:
                return id(self)
            callee = op.get_attr("f").name if op.type in _CALLS else ""
            wiring.append((op.name, callee, *(tensor.name for tensor in op.inputs)))
        captures = tuple(id(tensor) for tensor in self._function.captured_inputs)
        returned = tuple(tensor.name for tensor in graph.outputs)
        return tuple(wiring), captures, returned, self.inputs, str(graph.structured_outputs)

    def contents(self) -> Contents:
        numbers = list(self._attribute_numbers())
        tables = []
        for tensor in self._numeric_tensors():
            if tensor.shape:
                tables.append(tensor)
        for tensor in self._numeric_tensors(with_variables=False):
            if math.prod(tensor.shape) <= SMALL_CONSTANT:
                numbers += tensor.read().ravel().tolist()
        return Contents(numbers, tables, self._vocabulary())

    def _attribute_numbers(self) -> Iterator[float]:
        for node in self._nodes:
            for attribute in node.attr.values():
                yield from attribute.list.f
                if attribute.WhichOneof("value") == "f":
                    yield attribute.f

    def _numeric_tensors(self, with_variables: bool = True) -> Iterator[Table]:
        held = list(self._function.captured_inputs)
        if with_variables:
            held += self._function.variables
        for tensor in held:
            if _is_real(tensor.dtype) and tensor.shape.is_fully_defined():
                yield Table(tuple(tensor.shape), tensor.numpy)
        for node in self._nodes:
            if node.op == "Const" and _is_real(self._tf.as_dtype(node.attr["dtype"].type)):
                proto = node.attr["value"].tensor
                shape = tuple(dim.size for dim in proto.tensor_shape.dim)
                yield Table(shape, functools.partial(self._tf.make_ndarray, proto))

    def _lookup_tables(self, op: str) -> list[tensorflow_state.LookupTable]:
        users = [node for node in self._nodes if node.op == op]
        return tensorflow_state.lookup_tables(self._function, users)

    def _vocabulary(self) -> Vocabulary:
        entries: Vocabulary = set()
        for _, keys, values in self._lookup_tables("LookupTableFindV2"):
            if keys.ndim == values.ndim == 1:
                entries.update(zip(keys.tolist(), values.tolist(), strict=True))
        return entries

    def state_kept(self) -> contextlib.AbstractContextManager[None]:
        """A loaded table is no `MutableHashTable`, so it is reached through its handle."""
        objects = [*self._function.variables, *tensorflow_state.tracked_objects(self._owner)]
        return tensorflow_state.restoring(objects, self._lookup_tables("LookupTableInsertV2"))


def _stated(name: str, spec: Any) -> TensorSpec:
    return TensorSpec(name, spec.dtype.name, None if spec.shape.rank is None else tuple(spec.shape))


def _is_real(dtype: Any) -> bool:
    return bool(dtype.is_floating or dtype.is_integer)


def _is_quantized(variable: Any) -> bool:
    return bool(variable.dtype.name == "int8" and (variable.shape.rank or 0) > 1)
