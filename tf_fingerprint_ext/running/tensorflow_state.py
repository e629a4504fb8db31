"""Reads a TensorFlow model's lookup tables, and puts its state back after a run."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.support.optional import tensorflow

PURPOSE = "Running a TensorFlow model"
_TABLE_OPS = ("HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2")


class LookupTable(NamedTuple):
    handle: Any
    keys: Array
    values: Array


def lookup_tables(function: Any, users: Sequence[Any]) -> list[LookupTable]:
    """The function's tables that have the dtypes on which the nodes `users` work."""
    tf = tensorflow(PURPOSE)
    if not users:
        return []
    handles = _table_handles(function)
    tables = []
    for key_type, value_type in {(node.attr["Tin"].type, node.attr["Tout"].type) for node in users}:
        for handle in handles:
            if not _has_dtypes(handle, key_type, value_type):
                continue
            with contextlib.suppress(tf.errors.OpError):
                keys, values = tf.raw_ops.LookupTableExportV2(
                    table_handle=handle, Tkeys=key_type, Tvalues=value_type
                )
                tables.append(LookupTable(handle, keys.numpy(), values.numpy()))
    return tables


def _table_handles(function: Any) -> list[Any]:
    tf = tensorflow(PURPOSE)
    variables = {id(variable.handle) for variable in function.variables}
    resources = [tensor for tensor in function.captured_inputs if tensor.dtype == tf.resource]
    handles = [handle for handle in resources if id(handle) not in variables]
    # TF1 finds a table by name at each call, and captures nothing.
    named = [op.outputs[0] for op in function.graph.get_operations() if op.type in _TABLE_OPS]
    if named and hasattr(function, "prune"):
        handles += function.prune([], named)()
    return handles


def _has_dtypes(handle: Any, key_type: int, value_type: int) -> bool:
    """A handle does not tell them. A lookup checks them, where an export aborts the process."""
    tf = tensorflow(PURPOSE)
    try:
        keys, default = tf.zeros([0], key_type), tf.zeros([], value_type)
        tf.raw_ops.LookupTableFindV2(table_handle=handle, keys=keys, default_value=default)
    except tf.errors.OpError as error:
        # Shapes are checked after dtypes. The keys or values of such a table are vectors.
        return "shape" in error.message and "Signature mismatch" not in error.message
    return True


def tracked_objects(obj: Any) -> list[Any]:
    tf = tensorflow(PURPOSE)
    if not isinstance(obj, tf.__internal__.tracking.Trackable):
        return []
    return list(tf.train.TrackableView(obj).descendants())


@contextlib.contextmanager
def restoring(objects: Iterable[Any], loaded_tables: Iterable[LookupTable] = ()) -> Iterator[None]:
    """Puts back the variables and mutable tables among `objects`, and the `loaded_tables`.

    Reading a variable shares its memory until it is written, so this seldom copies one.
    """
    tf = tensorflow(PURPOSE)
    mutable = tf.lookup.experimental.MutableHashTable, tf.lookup.experimental.DenseHashTable
    variables, tables = [], list(loaded_tables)
    for obj in {id(obj): obj for obj in objects}.values():
        if isinstance(obj, tf.Variable):
            variables.append((obj, obj.read_value()))
        elif isinstance(obj, mutable):
            # A dense table exports its own buffers, which it goes on to change.
            keys, values = obj.export()
            tables.append(LookupTable(obj.resource_handle, keys.numpy(), values.numpy()))
    try:
        yield
    finally:
        for variable, value in variables:
            variable.assign(value, read_value=False)
        for table in tables:
            # A static table of the same dtypes may refuse, and has not changed.
            with contextlib.suppress(tf.errors.OpError):
                tf.raw_ops.LookupTableImportV2(
                    table_handle=table.handle, keys=table.keys, values=table.values
                )
