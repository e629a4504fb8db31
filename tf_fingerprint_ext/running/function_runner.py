"""Runs what TensorFlow itself can call: a signature, a `tf.function` or a frozen graph."""

import contextlib
import functools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.formats import dtypes, graph_bytes
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.runner import (
    Batch,
    RunError,
    Runner,
    RunOptions,
    Vocabulary,
    in_counting_order,
    named_outputs,
    pick_signature,
)
from tf_fingerprint_ext.support.optional import tensorflow
from tf_fingerprint_ext.text import quoted, some

_PURPOSE = "Running a TensorFlow model"
_TABLES = ("HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2")
_NO_RESULT = ("Const", "Placeholder", "PlaceholderWithDefault")


def load_saved_model(path: str, options: RunOptions) -> Runner:
    tf = tensorflow(_PURPOSE)
    try:
        loaded = tf.saved_model.load(path)
    except ValueError as error:
        if "tags" not in str(error):
            raise
        loaded = tf.saved_model.load(path, tags=["serve"])  # It has several MetaGraphs.
    if function := _entry_point(loaded, options):
        return function
    raise RunError("has no signature to call. Export it again with `signatures=`")


def load_graph(path: str, options: RunOptions) -> Runner:
    """The inputs are the placeholders, and the outputs are the nodes that nothing reads."""
    tf = tensorflow(_PURPOSE)
    graph_def = tf.compat.v1.GraphDef.FromString(graph_bytes.as_binary(Path(path).read_bytes()))
    whole = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph_def, name=""), [])
    nodes = [whole.graph.get_operation_by_name(node.name) for node in graph_def.node]
    read = {name.lstrip("^").partition(":")[0] for node in graph_def.node for name in node.input}
    ends = [op for op in nodes if op.name not in read and op.outputs and op.type not in _NO_RESULT]
    if not ends or any(len(op.outputs) > 1 for op in ends):
        raise UsageError(
            f"The frozen graph {quoted(path)} does not show which tensors are its outputs: it ends "
            f"in {some([quoted(op.name) for op in ends]) or 'no tensor'}. Import it in Python, and "
            "give a function to `tfe.compare_outputs`."
        )
    feeds = {op.name: op.outputs[0] for op in nodes if op.type == "Placeholder" and op.name in read}
    function = whole.prune(list(feeds.values()), {op.name: op.outputs[0] for op in ends})
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in feeds.values()]
    # Where a graph has lost its version, an import takes a scalar's shape for "any shape". An op
    # that decodes one string does not.
    scalars = {node.name for node in graph_def.node if _is_scalar_string(node)}
    for number, name in enumerate(feeds):
        if name in scalars:
            specs[number] = tf.TensorSpec([], tf.string)
    return FunctionRunner(function, whole, specs, list(feeds))


def _is_scalar_string(node: Any) -> bool:
    if node.op != "Placeholder" or "shape" not in node.attr:
        return False
    shape = node.attr["shape"].shape
    return node.attr["dtype"].type == dtypes.STRING and not shape.dim and not shape.unknown_rank


def of_object(obj: Any, options: RunOptions) -> Runner:
    if function := _entry_point(obj, options):
        return function
    if callable(obj):
        return CallableRunner(obj)
    raise UsageError(
        f"An object of the type {quoted(type(obj).__name__)} cannot be run. Give a path, a Keras "
        "model, a loaded SavedModel, a function, or a module with one `tf.function` that has an "
        "`input_signature`."
    )


def _entry_point(obj: Any, options: RunOptions) -> Runner | None:
    if signatures := getattr(obj, "signatures", None):
        key, notes = pick_signature(list(signatures), options)
        runner = _traced(signatures[key], obj)
        runner.signature, runner.notes = key, notes
        return runner
    if hasattr(obj, "structured_input_signature"):
        return _traced(obj, obj)
    if getattr(obj, "input_signature", None) is not None:
        return _traced(obj.get_concrete_function(), obj)
    names = {*getattr(obj, "__dict__", ()), *vars(type(obj))}
    members: dict[str, Any] = {name: getattr(obj, name, None) for name in names}
    traced = {n: f for n, f in members.items() if getattr(f, "input_signature", None) is not None}
    if not traced:
        return None
    key, notes = pick_signature(list(traced), options)
    runner = _traced(traced[key].get_concrete_function(), obj)
    if options.signature or len(traced) > 1:  # A lone method's name is no key for the other side.
        runner.signature, runner.notes = key, notes
    return runner


def _traced(function: Any, owner: Any) -> "FunctionRunner":
    tf = tensorflow(_PURPOSE)
    positional, by_name = function.structured_input_signature
    leaves = tf.nest.flatten((positional, by_name))
    specs = [leaf for leaf in leaves if isinstance(leaf, tf.TypeSpec)]
    if not all(isinstance(spec, tf.TensorSpec) for spec in specs):
        raise RunError("takes a sparse or ragged input. Wrap it in a function of dense tensors")
    keys = {id(spec): key for key, spec in by_name.items()}
    names = [keys.get(id(spec)) or spec.name or f"input_{i}" for i, spec in enumerate(specs)]
    if len(set(names)) < len(names):
        names = [f"input_{i}" for i in range(len(names))]
    return FunctionRunner(function, owner, specs, names, (positional, by_name))


class FunctionRunner(Runner):
    def __init__(
        self, function: Any, owner: Any, specs: list[Any], names: list[str], structure: Any = None
    ) -> None:
        """`structure` has the specs as arguments and keywords. Without it they go by position."""
        self._tf = tensorflow(_PURPOSE)
        self._function, self._owner = function, owner  # The owner keeps its variables alive.
        self._structure: Any = structure or (specs, {})
        self._names = dict(zip(map(id, specs), names, strict=True))
        self._dtypes = {name: spec.dtype for name, spec in zip(names, specs, strict=True)}
        self.libraries = {"tensorflow": self._tf.__version__}
        stated = {
            name: TensorSpec(name, s.dtype.name, None if s.shape.rank is None else tuple(s.shape))
            for name, s in zip(names, specs, strict=True)
        }
        order = names if self._structure[0] else in_counting_order(names)
        self.inputs = tuple(stated[name] for name in order)

    def call(self, batch: Batch) -> Batch:
        def fed(leaf: Any) -> Any:
            name = self._names.get(id(leaf))
            return leaf if name is None else self._tf.constant(batch[name], self._dtypes[name])

        positional, by_name = self._tf.nest.map_structure(fed, self._structure)
        return named_outputs(self._function(*positional, **by_name))

    @functools.cached_property
    def _nodes(self) -> list[Any]:
        graph = self._function.graph.as_graph_def()
        return [*graph.node, *(node for f in graph.library.function for node in f.node_def)]

    def table_sizes(self) -> set[int]:
        shapes = [
            value.shape for value in (*self._function.variables, *self._function.captured_inputs)
        ]
        sizes = {shape[0] for shape in shapes if shape.rank}
        for node in self._nodes:
            if node.op == "Const":
                sizes.update(dim.size for dim in node.attr["value"].tensor.tensor_shape.dim[:1])
        return sizes - {None}

    def _tables(self, ops: Collection[str]) -> Iterator[tuple[Any, Array, Array]]:
        """The handle, keys and values of the tables of the dtypes on which these ops work."""
        tf, function = self._tf, self._function
        uses = [node.attr for node in self._nodes if node.op in ops]
        if not uses:
            return
        variables = {id(variable.handle) for variable in function.variables}
        handles = [t for t in function.captured_inputs if t.dtype == tf.resource]
        handles = [handle for handle in handles if id(handle) not in variables]
        # TF1 finds a table by name at each call, and captures nothing.
        named = [op.outputs[0] for op in function.graph.get_operations() if op.type in _TABLES]
        if named and hasattr(function, "prune"):
            handles += function.prune([], named)()
        for key_type, value_type in {(use["Tin"].type, use["Tout"].type) for use in uses}:
            for handle in handles:
                if not _has_dtypes(handle, key_type, value_type):
                    continue
                with contextlib.suppress(tf.errors.OpError):
                    keys, values = tf.raw_ops.LookupTableExportV2(
                        table_handle=handle, Tkeys=key_type, Tvalues=value_type
                    )
                    yield handle, keys.numpy(), values.numpy()

    def vocabulary(self) -> Vocabulary:
        return {
            entry
            for _, keys, values in self._tables(["LookupTableFindV2"])
            if keys.ndim == values.ndim == 1
            for entry in zip(keys.tolist(), values.tolist(), strict=True)
        }

    @contextlib.contextmanager
    def state_kept(self) -> Iterator[None]:
        """A loaded table is no `MutableHashTable`, so it is reached through its handle."""
        tables = list(self._tables(["LookupTableInsertV2"]))
        try:
            with restoring([*self._function.variables, *_tracked(self._owner)]):
                yield
        finally:
            for handle, keys, values in tables:
                # A static table of the same dtypes may refuse, and has not changed.
                with contextlib.suppress(self._tf.errors.OpError):
                    self._tf.raw_ops.LookupTableImportV2(
                        table_handle=handle, keys=keys, values=values
                    )


def _has_dtypes(handle: Any, key_type: int, value_type: int) -> bool:
    """A handle does not tell them. A lookup checks them, where an export aborts the process."""
    tf = tensorflow(_PURPOSE)
    try:
        keys, default = tf.zeros([0], key_type), tf.zeros([], value_type)
        tf.raw_ops.LookupTableFindV2(table_handle=handle, keys=keys, default_value=default)
    except tf.errors.OpError as error:
        # Shapes are checked after dtypes. The keys or values of such a table are vectors.
        return "shape" in error.message and "Signature mismatch" not in error.message
    return True


class CallableRunner(Runner):
    """Any function. It gets the inputs by position."""

    def __init__(self, function: Any) -> None:
        self._function, self._tf = function, tensorflow(_PURPOSE)
        self.libraries = {"tensorflow": self._tf.__version__}

    def call(self, batch: Batch) -> Batch:
        return named_outputs(self._function(*map(self._tf.constant, batch.values())))

    def state_kept(self) -> contextlib.AbstractContextManager[None]:
        return restoring(_tracked(getattr(self._function, "__self__", self._function)))


def _tracked(obj: Any) -> list[Any]:
    tf = tensorflow(_PURPOSE)
    is_trackable = isinstance(obj, tf.__internal__.tracking.Trackable)
    return list(tf.train.TrackableView(obj).descendants()) if is_trackable else []


@contextlib.contextmanager
def restoring(objects: Iterable[Any]) -> Iterator[None]:
    """Puts back the variables and mutable tables among `objects`.

    Reading a variable shares its memory until it is written, so this seldom copies one.
    """
    tf = tensorflow(_PURPOSE)
    mutable = tf.lookup.experimental.MutableHashTable, tf.lookup.experimental.DenseHashTable
    distinct = {id(obj): obj for obj in objects}.values()
    variables = [(v, v.read_value()) for v in distinct if isinstance(v, tf.Variable)]
    # A dense table exports its own buffers, which it goes on to change.
    tables = [(t, [x.numpy() for x in t.export()]) for t in distinct if isinstance(t, mutable)]
    try:
        yield
    finally:
        for variable, value in variables:
            variable.assign(value, read_value=False)
        for table, (keys, values) in tables:
            tf.raw_ops.LookupTableImportV2(
                table_handle=table.resource_handle, keys=keys, values=values
            )
