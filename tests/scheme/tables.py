"""The tables of scheme 1, spelled out. Never import them from the library, and never edit them."""

DROPPED_ATTRIBUTES = ["_class", "_user_specified_name", "config_proto", "debug_name"]
NUMBERED_ATTRIBUTES = ["_XlaScope", "api_implements", "frame_name", "shared_name", "var_name"]
PRESENCE_ATTRIBUTES = ["backward_function_name", "forward_function_name"]
SEED_ATTRIBUTES = ["seed", "seed2"]
SELF_NAMING_OPS = ["GetSessionHandle", "GetSessionHandleV2", "TensorSummary"]
BACK_EDGE_OPS = ["NextIteration", "RefNextIteration"]
CALL_OPS = ["PartitionedCall", "StatefulPartitionedCall"]
INITIALIZER_COLLECTIONS = ["table_initializer", "local_resources"]
INIT_COLLECTIONS = ["saved_model_main_op", "legacy_init_op"]
PATH_COLLECTIONS = ["saved_model_assets"]
ANONYMOUS_RESOURCE = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"
CLUTTER = [".DS_Store", "Thumbs.db", "._vocab.txt", ".vocab.txt.tfe-tmp-0a1b"]

_VARIABLE_COLLECTIONS = """
    concatenated_variables global_step local_variables metric_variables model_variables
    moving_average_variables trainable_resource_variables trainable_variables variables
"""
VARIABLE_COLLECTIONS = _VARIABLE_COLLECTIONS.split()

_RESOURCE_OPS = """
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
RESOURCE_OPS = _RESOURCE_OPS.split()

_KERNEL_STATE_OPS = """
    FractionalAvgPool FractionalMaxPool LearnedUnigramCandidateSampler RecordInput Skipgram
    ThreadUnsafeUnigramCandidateSampler
"""
KERNEL_STATE_OPS = _KERNEL_STATE_OPS.split()

_STRING_HANDLE_OPS = """
    IteratorFromStringHandle IteratorFromStringHandleV2 IteratorToStringHandle
    MultiDeviceIteratorFromStringHandle MultiDeviceIteratorToStringHandle
"""
STRING_HANDLE_OPS = _STRING_HANDLE_OPS.split()

# Number: name, and bytes for each element where that is fixed.
DTYPES = {
    1: ("float32", 4),
    2: ("float64", 8),
    3: ("int32", 4),
    4: ("uint8", 1),
    5: ("int16", 2),
    6: ("int8", 1),
    7: ("string", None),
    8: ("complex64", 8),
    9: ("int64", 8),
    10: ("bool", 1),
    11: ("qint8", 1),
    12: ("quint8", 1),
    13: ("qint32", 4),
    14: ("bfloat16", 2),
    15: ("qint16", 2),
    16: ("quint16", 2),
    17: ("uint16", 2),
    18: ("complex128", 16),
    19: ("float16", 2),
    20: ("resource", None),
    21: ("variant", None),
    22: ("uint32", 4),
    23: ("uint64", 8),
    24: ("float8_e5m2", 1),
    25: ("float8_e4m3fn", 1),
    26: ("float8_e4m3fnuz", 1),
    27: ("float8_e4m3b11fnuz", 1),
    28: ("float8_e5m2fnuz", 1),
    29: ("int4", 1),
    30: ("uint4", 1),
    31: ("int2", 1),
    32: ("uint2", 1),
    33: ("float4_e2m1fn", 1),
}
