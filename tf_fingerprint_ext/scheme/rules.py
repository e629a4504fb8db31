"""The exceptions to "hash every attribute". They are frozen: each row decides released IDs."""

import re

DROPPED_ATTRIBUTES = {
    b"config_proto": "the exporting process's runtime options",
    b"debug_name": "a variable's display name",
    b"_class": "colocation, which is device placement, given by node name",
    b"_user_specified_name": "the Python name of an argument, or the counter of a capture",
}

# Only equality matters for these values, so each is replaced by its number in order of first use.
NUMBERED_ATTRIBUTES = {
    b"shared_name": "nodes with one value use one resource",
    b"frame_name": "nodes with one value enter one TF1 loop",
    b"api_implements": "functions with one value may stand in for each other",
    b"_XlaScope": "nodes with one value are compiled together",
    b"var_name": "nodes with one value use one temporary variable",
}

PRESENCE_ATTRIBUTES = {
    b"forward_function_name": "Grappler reads only that it is there; the group is hashed anyway",
    b"backward_function_name": "as forward_function_name",
}

GRADIENT_ATTRIBUTE = b"_gradient_op_type"
# The counter in these says nothing when the library registers no gradient under the value.
GENERATED_GRADIENT = re.compile(rb"(CustomGradient|PartitionedCall)-[0-9]+")

# A saved tf.data.Dataset gets a display name with a counter, in a serialized `Metadata`.
DATASET_ATTRIBUTE = b"metadata"
GENERATED_DATASET_NAME = re.compile(rb"\n.([A-Za-z0-9]*Dataset[A-Za-z0-9]*):[0-9]+", re.DOTALL)

SEED_ATTRIBUTES = (b"seed", b"seed2")

# TensorFlow's kernels give each node with this shared_name a resource of its own.
ANONYMOUS_RESOURCE = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"

_RESOURCE_OPS = b"""
    AddManySparseToTensorsMap AddSparseToTensorsMap Barrier Batch BatchFunction
    BoostedTreesEnsembleResourceHandleOp BoostedTreesQuantileStreamResourceHandleOp
    ConditionalAccumulator ExperimentalStatsAggregatorHandle ExperimentalThreadPoolHandle FIFOQueue
    FIFOQueueV2 FixedLengthRecordReader FixedLengthRecordReaderV2 HashTable HashTableV2
    IdentityReader IdentityReaderV2 Iterator IteratorV2 LMDBReader MapClear MapIncompleteSize
    MapPeek MapSize MapStage MapUnstage MapUnstageNoKey MultiDeviceIterator MutableDenseHashTable
    MutableDenseHashTableV2 MutableHashTable MutableHashTableOfTensors MutableHashTableOfTensorsV2
    MutableHashTableV2 MutexV2 NcclAllReduce OneShotIterator OrderedMapClear
    OrderedMapIncompleteSize OrderedMapPeek OrderedMapSize OrderedMapStage OrderedMapUnstage
    OrderedMapUnstageNoKey PaddingFIFOQueue PaddingFIFOQueueV2 PriorityQueue PriorityQueueV2
    RandomShuffleQueue RandomShuffleQueueV2 ResourceConditionalAccumulator
    SparseConditionalAccumulator Stage StageClear StagePeek StageSize StatsAggregatorHandle
    StatsAggregatorHandleV2 SummaryWriter TFRecordReader TFRecordReaderV2
    TakeManySparseFromTensorsMap TextLineReader TextLineReaderV2 ThreadPoolHandle Unbatch
    UnbatchGrad Unstage VarHandleOp Variable VariableV2 WholeFileReader WholeFileReaderV2
"""

# For these ops, an empty or absent value of the attribute means the node's own name.
NODE_NAME_DEFAULTS = {
    **dict.fromkeys(_RESOURCE_OPS.split(), b"shared_name"),
    b"TemporaryVariable": b"var_name",
}

# The output of these ops holds the node's own name, so for them it is hashed.
SELF_NAMING_OPS = frozenset({b"GetSessionHandle", b"GetSessionHandleV2", b"TensorSummary"})

# These close a TF1 loop, so the walk does not look behind them when it orders nodes.
BACK_EDGE_OPS = (b"NextIteration", b"RefNextIteration")

PYTHON_CALL_OPS = frozenset({b"PyFunc", b"PyFuncStateless", b"EagerPyFunc"})

# With no init op, Python's loader runs these collections and the local variables' initializers.
INITIALIZER_COLLECTIONS = (b"table_initializer", b"local_resources")
INIT_COLLECTIONS = (b"saved_model_main_op", b"legacy_init_op")
TRAIN_COLLECTION = b"saved_model_train_op"

# Assets are hashed where they are fed, so a graph that is used by name leaves this list out.
PATH_COLLECTIONS = (b"saved_model_assets",)

VARIABLE_COLLECTIONS = (
    b"concatenated_variables",
    b"global_step",
    b"local_variables",
    b"metric_variables",
    b"model_variables",
    b"moving_average_variables",
    b"trainable_resource_variables",
    b"trainable_variables",
    b"variables",
)
