"""Facts from TensorFlow's op registry. `python -m tests.registry` prints this file.

A word with `=` holds for each op that follows it. `op_defs` reads the tables.
"""

# The default value of each attribute. A float is given by its bits.
DEFAULTS = b"""
    Index=3 RiscReduce RiscSort N=2 NPolymorphicOutDefault N=3 NIntsOutDefault Ncontext_dense=0
    ParseSequenceExample ParseSingleSequenceExample Ncontext_sparse=0 ParseSequenceExample
    ParseSequenceExampleV2 ParseSingleSequenceExample Nfeature_list_dense=0 ParseSequenceExample
    ParseSequenceExampleV2 ParseSingleSequenceExample Nfeature_list_sparse=0 ParseSequenceExample
    ParseSequenceExampleV2 ParseSingleSequenceExample R=2 RandomPoissonV2 T=1 AdjustContrastv2
    AdjustHue AdjustSaturation CTCBeamSearchDecoder CTCGreedyDecoder CTCLoss Complex
    DrawBoundingBoxes DrawBoundingBoxesV2 HSVToRGB HistogramSummary ImageSummary LRN LRNGrad
    LeakyRelu LeakyReluGrad MaxPool MaxPool3DGrad MaxPoolGrad MaxPoolGradV2 MaxPoolV2 NextAfter
    NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 RGBToHSV
    XlaSparseDenseMatmulGradWithCsrInput XlaSparseDenseMatmulWithCsrInput T=10
    NPolymorphicOutDefault Where T=13 RequantizationRangePerChannel RequantizePerChannel T=2
    StatefulRandomBinomial StatelessRandomBinomial T=3 AttrListTypeDefault AttrTypeDefault
    BroadcastArgs BroadcastGradientArgs DataFormatDimMap DataFormatVecPermute InPolymorphicTwice
    InTopK InTopKV2 InvertPermutation RaggedRange StatelessRandomNormal StatelessRandomUniform
    StatelessRandomUniformFullInt StatelessTruncatedNormal T=4 DtypeWithDefaultOp EncodePng T=7
    PolymorphicDefaultOut T=8 Angle ComplexAbs Conj Imag Real RiscImag RiscReal TI=9 OneHot TInput=1
    MaxPool3DGrad T_threshold=1 NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 Ta=1
    SparseMatMul Tactivation=12 QuantizedMatMul Targmax=9 MaxPoolWithArgmax Taxis=9 UniqueV2
    UniqueWithCountsV2 Tb=1 SparseMatMul Tblock_shape=3 BatchToSpaceND SpaceToBatchND Tcaptured=[]
    MapDefun Tcomplex=8 FFT FFT2D FFT3D FFTND IFFT IFFT2D IFFT3D IFFTND IRFFT IRFFT2D IRFFT3D
    IRFFTND RFFT RFFT2D RFFT3D RFFTND RiscFft Tcontext_dense=[] ParseSequenceExample
    ParseSequenceExampleV2 ParseSingleSequenceExample Tcrops=3 BatchToSpaceND Tdim=3 ExpandDims
    Tidx=3 All Any ArgMax ArgMin BatchToSpace BroadcastTo ConcatV2 Cumprod Cumsum
    CumulativeLogsumexp EuclideanNorm LinSpace Max Mean Min Prod QuantizedConcatV2 Range ReverseV2
    RiscBroadcast RiscConcat RiscReverse SparseSegmentMean SparseSegmentMeanGrad
    SparseSegmentMeanGradV2 SparseSegmentMeanWithNumSegments SparseSegmentSqrtN
    SparseSegmentSqrtNGrad SparseSegmentSqrtNGradV2 SparseSegmentSqrtNWithNumSegments
    SparseSegmentSum SparseSegmentSumGrad SparseSegmentSumGradV2 SparseSegmentSumWithNumSegments Sum
    UnravelIndex Tindex=9 MatrixBandPart Tindices=9 SparseTensorDenseMatMul Tk=3 TopKV2 Tlabels=9
    SparseSoftmaxCrossEntropyWithLogits Tlen=9 ReverseSequence SplitV Tmultiples=3 Tile
    Tnumsegments=3 SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2
    SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments
    SparseSegmentSumWithNumSegments UnsortedSegmentJoin UnsortedSegmentMax UnsortedSegmentMin
    UnsortedSegmentProd UnsortedSegmentSum Tout=1 Angle ComplexAbs Imag Real RiscImag RiscReal
    Tout=8 Complex Toutput=12 QuantizedMatMulWithBiasAndReluAndRequantize
    QuantizedMatMulWithBiasAndRequantize Toutput=13 QuantizedAdd QuantizedMatMul
    QuantizedMatMulWithBias QuantizedMatMulWithBiasAndRelu QuantizedMul Tpaddings=3 MirrorPad
    MirrorPadGrad Pad PadV2 RiscPad SpaceToBatch SpaceToBatchND Tperm=3 ConjugateTranspose
    RiscTranspose Transpose Treal=1 IRFFT IRFFT2D IRFFT3D IRFFTND RFFT RFFT2D RFFT3D RFFTND
    Truncate=0 Cast Tseed=9 StatelessMultinomial StatelessParameterizedTruncatedNormal
    StatelessRandomBinomial StatelessRandomGammaV2 StatelessRandomGetKeyCounter
    StatelessRandomGetKeyCounterAlg StatelessRandomNormal StatelessRandomPoisson
    StatelessRandomUniform StatelessRandomUniformFullInt StatelessRandomUniformInt
    StatelessTruncatedNormal Tsegmentids=3 SparseSegmentMean SparseSegmentMeanGrad
    SparseSegmentMeanGradV2 SparseSegmentMeanWithNumSegments SparseSegmentSqrtN
    SparseSegmentSqrtNGrad SparseSegmentSqrtNGradV2 SparseSegmentSqrtNWithNumSegments
    SparseSegmentSum SparseSegmentSumGrad SparseSegmentSumGradV2 SparseSegmentSumWithNumSegments
    Tserialized=7 DeserializeSparse Tshape=3 Conv3DBackpropInputV2 QuantizedReshape Reshape
    RiscReshape StatelessRandomNormalV2 StatelessRandomUniformFullIntV2 StatelessRandomUniformIntV2
    StatelessRandomUniformV2 StatelessTruncatedNormalV2 TensorListGetItem XlaRngBitGenerator
    Tsplits=9 RaggedGather RaggedRange RaggedTensorFromVariant RaggedTensorToSparse
    RaggedTensorToVariant RaggedTensorToVariantGradient StringNGrams UnicodeDecode
    UnicodeDecodeWithOffsets UnicodeEncode a=[5,15] AttrListDefault a=[] AttrEmptyListDefault
    a=banana AttrDefault a_is_sparse=0 SparseMatMul acceptable_fraction=1065353216 DecodeAndCropJpeg
    DecodeJpeg adaptative=0 SdcaOptimizer adaptive=0 SdcaOptimizerV2 adj_x=0 BatchMatMul
    BatchMatMulV2 BatchMatMulV3 adj_y=0 BatchMatMul BatchMatMulV2 BatchMatMulV3 adjoint=0
    BandedTriangularSolve BatchMatrixInverse BatchMatrixSolve BatchMatrixTriangularSolve
    MatrixInverse MatrixSolve MatrixTriangularSolve RiscTriangularSolve adjoint_a=0
    SparseMatrixMatMul SparseMatrixSparseMatMul SparseTensorDenseMatMul adjoint_b=0
    SparseMatrixMatMul SparseMatrixSparseMatMul SparseTensorDenseMatMul aggregate_to_topk=1
    ApproxTopK algorithm=0 ModelDataset align=RIGHT_LEFT MatrixDiagPartV3 MatrixDiagV3
    MatrixSetDiagV3 align_corners=0 QuantizedResizeBilinear ResizeArea ResizeBicubic
    ResizeBicubicGrad ResizeBilinear ResizeBilinearGrad ResizeNearestNeighbor
    ResizeNearestNeighborGrad allow_missing_files=0 MergeV2Checkpoints allow_small_batch=0
    BarrierTakeMany allowed_batch_sizes=[] BatchFunction allowed_devices=[] VarHandleOp
    alpha=1045220557 LeakyRelu LeakyReluGrad alpha=1065353216 LRN LRNGrad antialias=1
    ScaleAndTranslate ScaleAndTranslateGrad area_range=[1028443341,1065353216]
    SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox
    aspect_ratio_range=[1061158912,1068121457] SampleDistortedBoundingBox
    SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox auto_shard_policy=0
    AutoShardDataset ExperimentalAutoShardDataset axis=-1 Dequantize OneHot QuantizeAndDequantizeV2
    QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 QuantizeAndDequantizeV4Grad QuantizeV2 axis=0
    Pack Unpack b_is_sparse=0 SparseMatMul bad_indices_policy= GatherNd ResourceScatterNdAdd
    ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub ResourceScatterNdUpdate ScatterNd
    ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdNonAliasingAdd ScatterNdSub ScatterNdUpdate
    TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate
    batch_dim=0 ReverseSequence batch_dims=0 GatherV2 ResourceGather RiscGather batch_dims=1 Conv
    batch_group_count=1 UniformQuantizedConvolution UniformQuantizedConvolutionHybrid XlaConvV2
    batch_padding_policy=PAD_UP BatchFunction batching_queue= BatchFunction begin_mask=0
    ResourceStridedSliceAssign StridedSlice StridedSliceAssign StridedSliceGrad
    TensorStridedSliceUpdate beta=1056964608 LRN LRNGrad bias=1065353216 LRN LRNGrad binary_output=0
    DenseBincount RaggedBincount SparseBincount blank_index=-1 CTCGreedyDecoder bool_val=1
    DefaultAttrs buffer_size_min=0 PrefetchDataset cancel_pending_enqueues=0 BarrierClose QueueClose
    QueueCloseV2 capacity=-1 Barrier FIFOQueue FIFOQueueV2 PaddingFIFOQueue PaddingFIFOQueueV2
    PriorityQueue PriorityQueueV2 RandomShuffleQueue RandomShuffleQueueV2 capacity=0 MapClear
    MapIncompleteSize MapPeek MapSize MapStage MapUnstage MapUnstageNoKey OrderedMapClear
    OrderedMapIncompleteSize OrderedMapPeek OrderedMapSize OrderedMapStage OrderedMapUnstage
    OrderedMapUnstageNoKey Stage StageClear StagePeek StageSize Unstage cardinality_options=
    DatasetCardinality cell_clip=0 BlockLSTMV2 cell_clip=1077936128 BlockLSTM LSTMBlockCell
    centered=1 ExtractGlimpse ExtractGlimpseV2 channels=0 DecodeAndCropJpeg DecodeBmp DecodeImage
    DecodeJpeg DecodeJxl DecodePng DecodeWebP chroma_downsampling=1 EncodeJpeg
    circular_buffer_size=1000 DebugIdentityV2 clear_after_read=1 TensorArrayV3 clip_boxes=1
    CombinedNonMaxSuppression clip_weight_max=2139095040
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradMomentumAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdamAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithFtrlAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithSgdAndCsrInput
    XlaSparseDenseMatmulGradWithAdagradAndCsrInput
    XlaSparseDenseMatmulGradWithAdagradAndStaticBufferSize
    XlaSparseDenseMatmulGradWithAdagradMomentumAndCsrInput
    XlaSparseDenseMatmulGradWithAdagradMomentumAndStaticBufferSize
    XlaSparseDenseMatmulGradWithAdamAndCsrInput XlaSparseDenseMatmulGradWithAdamAndStaticBufferSize
    XlaSparseDenseMatmulGradWithFtrlAndCsrInput XlaSparseDenseMatmulGradWithFtrlAndStaticBufferSize
    XlaSparseDenseMatmulGradWithSgdAndCsrInput XlaSparseDenseMatmulGradWithSgdAndStaticBufferSize
    XlaSparseDenseMatmulPositionalWeightedGradWithAdagradAndCsrInput clip_weight_min=4286578688
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradMomentumAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdamAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithFtrlAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithSgdAndCsrInput
    XlaSparseDenseMatmulGradWithAdagradAndCsrInput
    XlaSparseDenseMatmulGradWithAdagradAndStaticBufferSize
    XlaSparseDenseMatmulGradWithAdagradMomentumAndCsrInput
    XlaSparseDenseMatmulGradWithAdagradMomentumAndStaticBufferSize
    XlaSparseDenseMatmulGradWithAdamAndCsrInput XlaSparseDenseMatmulGradWithAdamAndStaticBufferSize
    XlaSparseDenseMatmulGradWithFtrlAndCsrInput XlaSparseDenseMatmulGradWithFtrlAndStaticBufferSize
    XlaSparseDenseMatmulGradWithSgdAndCsrInput XlaSparseDenseMatmulGradWithSgdAndStaticBufferSize
    XlaSparseDenseMatmulPositionalWeightedGradWithAdagradAndCsrInput component_types=[]
    PriorityQueue PriorityQueueV2 compression=-1 EncodePng compression_type= DecodeCompressed
    compute_uv=1 BatchSvd Svd compute_v=1 BatchSelfAdjointEigV2 Eig SelfAdjointEigV2 config=
    PartitionedCall StatefulPartitionedCall config_proto= PartitionedCall StatefulPartitionedCall
    conjugate=0 SparseMatrixTranspose conjugate_output=0 SparseMatrixMatMul container=
    AddManySparseToTensorsMap AddSparseToTensorsMap Barrier BatchFunction
    BoostedTreesEnsembleResourceHandleOp BoostedTreesQuantileStreamResourceHandleOp
    ConditionalAccumulator ExperimentalStatsAggregatorHandle ExperimentalThreadPoolHandle FIFOQueue
    FIFOQueueV2 HashTable HashTableV2 IdentityReader IdentityReaderV2 MapClear MapIncompleteSize
    MapPeek MapSize MapStage MapUnstage MapUnstageNoKey MutableDenseHashTable
    MutableDenseHashTableV2 MutableHashTable MutableHashTableOfTensors MutableHashTableOfTensorsV2
    MutableHashTableV2 MutexV2 OneShotIterator OrderedMapClear OrderedMapIncompleteSize
    OrderedMapPeek OrderedMapSize OrderedMapStage OrderedMapUnstage OrderedMapUnstageNoKey
    PaddingFIFOQueue PaddingFIFOQueueV2 PriorityQueue PriorityQueueV2 RandomShuffleQueue
    RandomShuffleQueueV2 ResourceConditionalAccumulator SparseConditionalAccumulator Stage
    StageClear StagePeek StageSize StatsAggregatorHandle StatsAggregatorHandleV2
    StubResourceHandleOp SummaryWriter TakeManySparseFromTensorsMap ThreadPoolHandle Unstage
    VarHandleOp Variable VariableV2 context_dense_shapes=[] ParseSequenceExample
    ParseSequenceExampleV2 ParseSingleSequenceExample context_ragged_split_types=[]
    ParseSequenceExampleV2 context_ragged_value_types=[] ParseSequenceExampleV2
    context_sparse_types=[] ParseSequenceExample ParseSequenceExampleV2 ParseSingleSequenceExample
    cpu_budget=0 ModelDataset ctc_merge_repeated=1 CTCLoss CTCLossV2 data_format=CHANNELS_LAST Conv
    data_format=NDHWC AvgPool3D AvgPool3DGrad Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2
    MaxPool3D MaxPool3DGrad MaxPool3DGradGrad data_format=NHWC AvgPool AvgPoolGrad BiasAdd
    BiasAddGrad Conv2D Conv2DBackpropFilter Conv2DBackpropFilterV2 Conv2DBackpropInput
    Conv2DBackpropInputV2 DepthToSpace DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter
    DepthwiseConv2dNativeBackpropInput FusedBatchNorm FusedBatchNormGrad FusedBatchNormGradV2
    FusedBatchNormGradV3 FusedBatchNormV2 FusedBatchNormV3 MaxPool MaxPoolGrad MaxPoolGradGrad
    MaxPoolGradGradV2 MaxPoolGradV2 MaxPoolV2 RiscConv RiscPool SpaceToDepth
    dct_coefficient_count=13 Mfcc dct_method= DecodeAndCropJpeg DecodeJpeg debug_name= VarHandleOp
    debug_ops_spec=[] Copy CopyHost debug_urls=[] DebugIdentity DebugIdentityV2 DebugIdentityV3
    DebugNanCount DebugNumericSummary default_float=1123418112 OpWithDefaultAttr delete_old_dirs=1
    MergeV2Checkpoints delimiter=%09 InitializeTableFromTextFile InitializeTableFromTextFileV2
    density_unit=in EncodeJpeg depth_radius=5 LRN LRNGrad descriptor_source=local%3A%2F%2F
    DecodeProtoV2 EncodeProto desired_channels=-1 DecodeWav desired_samples=-1 DecodeWav
    deterministic=0 FractionalAvgPool FractionalMaxPool deterministic=default
    LegacyParallelInterleaveDatasetV2 ParallelBatchDataset ParallelFilterDataset
    ParallelInterleaveDatasetV3 ParallelInterleaveDatasetV4 ParallelMapDatasetV2
    ParseExampleDatasetV2 device_name= DebugIdentity DebugIdentityV3 DebugNanCount
    DebugNumericSummary dilations=[1,1,1,1,1] Conv3D Conv3DBackpropFilter Conv3DBackpropFilterV2
    Conv3DBackpropInput Conv3DBackpropInputV2 dilations=[1,1,1,1] Conv2D Conv2DBackpropFilter
    Conv2DBackpropFilterV2 Conv2DBackpropInput Conv2DBackpropInputV2 DepthwiseConv2dNative
    DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput QuantizedConv2D
    QuantizedConv2DAndRelu QuantizedConv2DAndReluAndRequantize QuantizedConv2DAndRequantize
    QuantizedConv2DPerChannel QuantizedConv2DWithBias QuantizedConv2DWithBiasAndRelu
    QuantizedConv2DWithBiasAndReluAndRequantize QuantizedConv2DWithBiasAndRequantize
    QuantizedConv2DWithBiasSignedSumAndReluAndRequantize QuantizedConv2DWithBiasSumAndRelu
    QuantizedConv2DWithBiasSumAndReluAndRequantize QuantizedDepthwiseConv2D
    QuantizedDepthwiseConv2DWithBias QuantizedDepthwiseConv2DWithBiasAndRelu
    QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize RiscConv dilations=[] Conv dim=-1
    XlaSpmdFullToShardShape XlaSpmdShardToFullShape dim_args_spec=[] XlaCallModule
    dimension_numbers= UniformQuantizedConvolution UniformQuantizedConvolutionHybrid
    direction=unidirectional CudnnRNN CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3
    CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2 CudnnRNNParamsSize
    CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2 CudnnRNNV2 CudnnRNNV3 disabled_checks=[]
    XlaCallModule distortion=1065353216 FixedUnigramCandidateSampler drop_remainder=1
    SlidingWindowDataset dropout=0 CudnnRNN CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3
    CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2 CudnnRNNParamsSize
    CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2 CudnnRNNV2 CudnnRNNV3 dst_format=NCHW
    DataFormatDimMap DataFormatVecPermute dtype=1 Dequantize SobolSample StatefulStandardNormal
    StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform StatelessRandomNormal
    StatelessRandomNormalV2 StatelessRandomUniform StatelessRandomUniformV2 StatelessTruncatedNormal
    StatelessTruncatedNormalV2 dtype=23 StatefulUniformFullInt StatelessRandomUniformFullInt
    StatelessRandomUniformFullIntV2 XlaRngBitGenerator dtype=3 HistogramFixedWidth dtype=4
    DecodeImage DecodeJxl DecodePng DecodeWebP dtype=9 NonDeterministicInts RandomPoissonV2
    StatefulRandomBinomial StatefulUniformInt StatelessRandomBinomial dynamic_size=0 TensorArrayV3
    element_shape=? TensorArrayGatherV3 TensorArrayV3 TensorListConcat element_shape_except0=?
    TensorArrayConcatV3 ellipsis_mask=0 ResourceStridedSliceAssign StridedSlice StridedSliceAssign
    StridedSliceGrad TensorStridedSliceUpdate enable_batching_task_lazy_cancellation=0 BatchFunction
    enable_large_batch_splitting=0 BatchFunction enable_log=1 AudioMicrofrontend enable_pcan=0
    AudioMicrofrontend enable_priority_aware_batch_scheduler=0 BatchFunction
    enable_priority_aware_batch_scheduler_resplit=0 BatchFunction encoding= StringLower StringUpper
    end=%0A PrintV2 end_mask=0 ResourceStridedSliceAssign StridedSlice StridedSliceAssign
    StridedSliceGrad TensorStridedSliceUpdate ensure_minimum_range=1008981770 QuantizeV2
    epsilon=953267991 FusedBatchNorm FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3
    FusedBatchNormV2 FusedBatchNormV3 errors=replace UnicodeDecode UnicodeDecodeWithOffsets
    UnicodeEncode UnicodeTranscode even_smoothing=1020054733 AudioMicrofrontend exclusive=0 Cumprod
    Cumsum CumulativeLogsumexp executor_type= PartitionedCall StatefulPartitionedCall
    expand_animations=1 DecodeImage explicit_padding=[] UniformQuantizedConvolution
    UniformQuantizedConvolutionHybrid explicit_paddings=[] Conv Conv2D Conv2DBackpropFilter
    Conv2DBackpropFilterV2 Conv2DBackpropInput Conv2DBackpropInputV2 DepthwiseConv2dNative
    DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput MaxPool MaxPoolGrad
    exponential_avg_factor=1065353216 FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3
    external_state_policy=0 SerializeIterator extrapolation_value=0 CropAndResize fancy_upscaling=1
    DecodeAndCropJpeg DecodeJpeg fast=1 BatchMatrixSolveLs MatrixSolveLs feature_group_count=1
    UniformQuantizedConvolution UniformQuantizedConvolutionHybrid feature_list_dense_shapes=[]
    ParseSequenceExample ParseSequenceExampleV2 ParseSingleSequenceExample
    feature_list_dense_types=[] ParseSequenceExample ParseSequenceExampleV2
    ParseSingleSequenceExample feature_list_ragged_split_types=[] ParseSequenceExampleV2
    feature_list_ragged_value_types=[] ParseSequenceExampleV2 feature_list_sparse_types=[]
    ParseSequenceExample ParseSequenceExampleV2 ParseSingleSequenceExample field_delim=%2C DecodeCSV
    fill= AsString fill_mode=CONSTANT ImageProjectiveTransformV2 ImageProjectiveTransformV3
    filterbank_channel_count=40 Mfcc first_n=-1 Print float_list_val=[1092616192] DefaultAttrs
    float_val=1092616192 DefaultAttrs foo=1 IntAttr force_synchronous=0 ExperimentalMapDataset
    MapDataset forget_bias=1065353216 BlockLSTM LSTMBlockCell format= EncodeJpeg frame_stride=1
    AudioMicrofrontend full_matrices=0 BatchSvd Qr Svd function_list=[] XlaCallModule gain_bits=21
    AudioMicrofrontend gated_grpc=0 DebugIdentity DebugIdentityV3 DebugNanCount DebugNumericSummary
    generate_quantiles=0 BoostedTreesQuantileStreamResourceFlush given_y_max=0 QuantizedInstanceNorm
    given_y_min=0 QuantizedInstanceNorm grad_a=0 MatMul grad_b=0 MatMul grad_x=0 BatchMatMul
    BatchMatMulV2 BatchMatMulV3 grad_y=0 BatchMatMul BatchMatMulV2 BatchMatMulV3 groups=1 Conv
    half_pixel_centers=0 QuantizedResizeBilinear ResizeBicubic ResizeBicubicGrad ResizeBilinear
    ResizeBilinearGrad ResizeNearestNeighbor ResizeNearestNeighborGrad has_captured_ref=0
    FinalizeDataset has_token_input_output=0 XlaCallModule identical_element_shapes=0 TensorArrayV3
    ignore_longer_outputs_than_inputs=0 CTCLoss CTCLossV2 ignore_lookup_error=1 DestroyResourceOp
    include_batch_in_index=0 MaxPoolGradGradWithArgmax MaxPoolGradWithArgmax MaxPoolWithArgmax
    incompatible_shape_error=1 Equal NotEqual index_type=3 Fill TopKV2 init=0 Empty
    initial_num_buckets=131072 AnonymousMutableDenseHashTable MutableDenseHashTable
    MutableDenseHashTableV2 input_max=0 QuantizeAndDequantize input_min=0 QuantizeAndDequantize
    input_mode=linear_input CudnnRNN CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3
    CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2 CudnnRNNParamsSize
    CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2 CudnnRNNV2 CudnnRNNV3
    input_quant_mode=MIN_FIRST QuantizedMatMulWithBias QuantizedMatMulWithBiasAndDequantize
    QuantizedMatMulWithBiasAndRelu QuantizedMatMulWithBiasAndReluAndRequantize
    QuantizedMatMulWithBiasAndRequantize input_quantization_axis=-1 UniformRequantize
    int_list_val=[1,2,3] DefaultAttrs int_val=123 DefaultAttrs io_index=-1 DebugIdentityV3
    io_of_node= DebugIdentityV3 iou_threshold=1056964608 NonMaxSuppression is_constant=0 Enter
    RefEnter is_files=0 TensorSliceDataset is_input=0 DebugIdentityV3 is_max_k=1 ApproxTopK
    is_training=1 CudnnRNN CudnnRNNV2 CudnnRNNV3 FusedBatchNorm FusedBatchNormGrad
    FusedBatchNormGradV2 FusedBatchNormGradV3 FusedBatchNormV2 FusedBatchNormV3 keep_dims=0 All Any
    EuclideanNorm Max Mean Min Prod ReduceJoin SparseReduceMax SparseReduceMaxSparse SparseReduceSum
    SparseReduceSumSparse Sum kernel_type=lanczos3 ScaleAndTranslate ScaleAndTranslateGrad layout=[]
    Prelinearize layouts=[] PrelinearizeTuple left_context=0 AudioMicrofrontend legacy_autotune=1
    PrefetchDataset lhs_dilation=[] UniformQuantizedConvolution UniformQuantizedConvolutionHybrid
    lhs_quantization_axis=-1 UniformQuantizedAdd UniformQuantizedConvolution UniformQuantizedDot
    little_endian=1 DecodePaddedRaw DecodeRaw log_warning=0 ExperimentalIgnoreErrorsDataset
    IgnoreErrorsDataset logits_dimension=1 BoostedTreesUpdateEnsembleV2
    low_priority_allowed_batch_sizes=[] BatchFunction low_priority_batch_timeout_micros=0
    BatchFunction low_priority_max_batch_size=0 BatchFunction low_priority_max_enqueued_batches=0
    BatchFunction lower=1 BandedTriangularSolve BatchMatrixTriangularSolve MatrixTriangularSolve
    RiscTriangularSolve lower_band_limit=1123680256 AudioMicrofrontend lower_bound=4286578688
    DebugNumericSummary lower_frequency_limit=1101004800 Mfcc magnitude_squared=0 AudioSpectrogram
    max=1086324736 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient max_attempts=100
    SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox
    max_elements=1099511627776 BoostedTreesCreateQuantileStreamResource max_enqueued_batches=10
    BatchFunction max_images=3 ImageSummary max_intra_op_parallelism=1 ExperimentalThreadPoolHandle
    MapDefun ThreadPoolHandle max_load_factor=1061997773 AnonymousMutableDenseHashTable
    MutableDenseHashTable MutableDenseHashTableV2 max_outputs=3 AudioSummary AudioSummaryV2
    maxlength=-1 DenseCountSparseOutput RaggedCountSparseOutput SparseCountSparseOutput maxsplit=-1
    StringSplitV2 memory_limit=0 MapClear MapIncompleteSize MapPeek MapSize MapStage MapUnstage
    MapUnstageNoKey OrderedMapClear OrderedMapIncompleteSize OrderedMapPeek OrderedMapSize
    OrderedMapStage OrderedMapUnstage OrderedMapUnstageNoKey Stage StageClear StagePeek StageSize
    Unstage merge_repeated=0 CTCGreedyDecoder merge_repeated=1 CTCBeamSearchDecoder message=
    PreventGradient Print message_format=binary DecodeProtoV2 metadata= BatchDataset BatchDatasetV2
    CacheDataset CacheDatasetV2 ConcatenateDataset DatasetToSingleElement FilterDataset
    FixedLengthRecordDataset FixedLengthRecordDatasetV2 FlatMapDataset GeneratorDataset
    GlobalShuffleDataset GroupByWindowDataset IndexFlatMapDataset InterleaveDataset
    LegacyParallelInterleaveDatasetV2 ListDataset MapAndBatchDataset MapDataset OptionsDataset
    PaddedBatchDataset PaddedBatchDatasetV2 ParallelBatchDataset ParallelFilterDataset
    ParallelInterleaveDataset ParallelInterleaveDatasetV2 ParallelInterleaveDatasetV3
    ParallelInterleaveDatasetV4 ParallelMapDataset ParallelMapDatasetV2 PrefetchDataset
    RandomDataset RandomDatasetV2 RangeDataset ReduceDataset RepeatDataset ScanDataset ShardDataset
    ShuffleAndRepeatDataset ShuffleAndRepeatDatasetV2 ShuffleDataset ShuffleDatasetV2
    ShuffleDatasetV3 SkipDataset TFRecordDataset TFRecordDatasetV2 TakeDataset TakeWhileDataset
    TensorDataset TensorSliceDataset TextLineDataset UnbatchDataset UniqueDataset
    WeightedFlatMapDataset WindowDataset ZipDataset method=bilinear CropAndResize
    CropAndResizeGradBoxes CropAndResizeGradImage min=3233808384 FakeQuantWithMinMaxArgs
    FakeQuantWithMinMaxArgsGradient min_after_dequeue=0 RandomShuffleQueue RandomShuffleQueueV2
    min_object_covered=1036831949 SampleDistortedBoundingBox min_separation=981668463
    QuantizedInstanceNorm min_signal_remaining=1028443341 AudioMicrofrontend minlength=-1
    DenseCountSparseOutput RaggedCountSparseOutput SparseCountSparseOutput
    mixed_priority_policy=low_priority_padding_with_max_batch_size BatchFunction mode=MIN_COMBINED
    Dequantize QuantizeV2 multiply_linear_by_lr=0 ApplyFtrl ApplyFtrlV2 ResourceApplyFtrl
    ResourceApplyFtrlV2 ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2 SparseApplyFtrl
    SparseApplyFtrlV2 mute_if_healthy=0 DebugNumericSummary na_value= DecodeCSV narrow_range=0
    Dequantize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars
    FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannel
    FakeQuantWithMinMaxVarsPerChannelGradient QuantizeAndDequantizeV2 QuantizeAndDequantizeV3
    QuantizeAndDequantizeV4 QuantizeV2 new_axis_mask=0 ResourceStridedSliceAssign StridedSlice
    StridedSliceAssign StridedSliceGrad TensorStridedSliceUpdate noise=uniform ExtractGlimpse
    ExtractGlimpseV2 normalize=1 EditDistance normalized=1 ExtractGlimpse ExtractGlimpseV2
    num_bits=8 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars
    FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannel
    FakeQuantWithMinMaxVarsPerChannelGradient QuantizeAndDequantize QuantizeAndDequantizeV2
    QuantizeAndDequantizeV4 num_channels=32 AudioMicrofrontend num_elements=-1 TensorListStack
    num_groups=1 BoostedTreesUpdateEnsembleV2 num_proj=0 CudnnRNNBackpropV3
    CudnnRNNCanonicalToParamsV2 CudnnRNNParamsSize CudnnRNNParamsToCanonicalV2 CudnnRNNV3
    num_replicas=0 AutoShardDataset num_reserved_ids=0 FixedUnigramCandidateSampler num_shards=1
    FixedUnigramCandidateSampler num_sparsecores_per_device=-1
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradMomentumAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdamAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithFtrlAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithSgdAndCsrInput
    XlaSparseDenseMatmulCustomCombinerOnTcWithCsrInput
    XlaSparseDenseMatmulGradWithAdagradAndCsrInput
    XlaSparseDenseMatmulGradWithAdagradAndStaticBufferSize
    XlaSparseDenseMatmulGradWithAdagradMomentumAndCsrInput
    XlaSparseDenseMatmulGradWithAdagradMomentumAndStaticBufferSize
    XlaSparseDenseMatmulGradWithAdamAndCsrInput XlaSparseDenseMatmulGradWithAdamAndStaticBufferSize
    XlaSparseDenseMatmulGradWithCsrInput XlaSparseDenseMatmulGradWithFtrlAndCsrInput
    XlaSparseDenseMatmulGradWithFtrlAndStaticBufferSize XlaSparseDenseMatmulGradWithSgdAndCsrInput
    XlaSparseDenseMatmulGradWithSgdAndStaticBufferSize
    XlaSparseDenseMatmulPositionalWeightedGradWithAdagradAndCsrInput
    XlaSparseDenseMatmulPositionalWeightedWithCsrInput XlaSparseDenseMatmulWithCsrInput
    XlaSparseDenseMatmulWithStaticBufferSize num_warmup_batch_threads=0 BatchFunction
    odd_smoothing=1031127695 AudioMicrofrontend offset=0 InitializeTableFromTextFile
    InitializeTableFromTextFileV2 old_vocab_size=-1 GenerateVocabRemapping op_name= DebugIdentityV2
    optimization_configs=[] OptimizeDataset OptimizeDatasetV2 optimize_size=0 EncodeJpeg out_idx=3
    ListDiff Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 out_scale=1 AudioMicrofrontend
    out_type=1 StringToNumber out_type=11 QuantizedConv2DAndRequantize
    QuantizedConv2DWithBiasAndRequantize out_type=12 QuantizedConv2DAndReluAndRequantize
    QuantizedConv2DWithBiasAndReluAndRequantize QuantizedConv2DWithBiasSignedSumAndReluAndRequantize
    QuantizedConv2DWithBiasSumAndReluAndRequantize
    QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize QuantizedRelu QuantizedRelu6 QuantizedReluX
    RequantizePerChannel out_type=13 QuantizedConv2D QuantizedConv2DAndRelu
    QuantizedConv2DPerChannel QuantizedConv2DWithBias QuantizedConv2DWithBiasAndRelu
    QuantizedConv2DWithBiasSumAndRelu QuantizedDepthwiseConv2D QuantizedDepthwiseConv2DWithBias
    QuantizedDepthwiseConv2DWithBiasAndRelu out_type=17 AudioMicrofrontend out_type=3 LowerBound
    RiscShape Shape ShapeN Size UpperBound VariableShape out_type=7 SerializeManySparse
    SerializeSparse output_dtype=1 DebugNumericSummaryV2 IsotonicRegression output_dtype=9
    Multinomial StatelessMultinomial output_idx_type=3 Lu output_quantization_axis=-1
    UniformQuantizedAdd UniformQuantizedConvolution UniformQuantizedDot UniformRequantize
    output_range_given=0 QuantizedInstanceNorm output_shapes=[] Case If RiscWhile StatelessCase
    StatelessIf StatelessWhile While output_slot=-1 DebugIdentityV2 output_stream=stderr PrintV2
    output_type=3 ExtractJpegShape output_type=9 ArgMax ArgMin overlapping=0 FractionalAvgPool
    FractionalAvgPoolGrad FractionalMaxPool FractionalMaxPoolGrad pad=0 EncodeBase64 pad_per_class=0
    CombinedNonMaxSuppression pad_to_max_output_size=0 NonMaxSuppressionV4 NonMaxSuppressionV5
    padding_list=[] QuantizedConv2DAndRelu QuantizedConv2DAndReluAndRequantize
    QuantizedConv2DAndRequantize QuantizedConv2DWithBias QuantizedConv2DWithBiasAndRelu
    QuantizedConv2DWithBiasAndReluAndRequantize QuantizedConv2DWithBiasAndRequantize
    QuantizedConv2DWithBiasSignedSumAndReluAndRequantize QuantizedConv2DWithBiasSumAndRelu
    QuantizedConv2DWithBiasSumAndReluAndRequantize QuantizedDepthwiseConv2DWithBiasAndRelu
    QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize paddings=[] AssignVariableXlaConcatND
    ReadVariableXlaSplitND XlaConcatND XlaSplitND parallel_copy=0 BatchDatasetV2
    PaddedBatchDatasetV2 ParallelBatchDataset parallel_iterations=10 Enter RefEnter RiscWhile
    StatelessWhile While partial_pivoting=1 TridiagonalSolve pcan_offset=1117782016
    AudioMicrofrontend pcan_strength=1064514355 AudioMicrofrontend
    per_criticality_batch_timeout_micros=[] BatchFunction perturb_singular=0 TridiagonalSolve
    placeholder=%25s StringFormat platforms=[] XlaCallModule post_nms_topn=300
    GenerateBoundingBoxProposals precision=-1 AsString preferred_shard=-1 Restore RestoreSlice
    preprocess_collapse_repeated=0 CTCLoss CTCLossV2 preserve_cardinality=0
    ExperimentalMapAndBatchDataset ExperimentalMapDataset ExperimentalScanDataset MapAndBatchDataset
    MapDataset ParallelMapDataset ParallelMapDatasetV2 ScanDataset progressive=0 EncodeJpeg
    pseudo_random=0 FractionalAvgPool FractionalMaxPool quality=95 EncodeJpeg quantization_axis=-1
    UniformDequantize UniformQuantize UniformQuantizedClipByValue ragged_keys=[] ParseExampleDataset
    ParseExampleDatasetV2 ragged_split_types=[] ParseExampleDataset ParseExampleDatasetV2
    ragged_value_types=[] ParseExampleDataset ParseExampleDatasetV2 ram_budget=0 ModelDataset
    range_given=0 QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV4
    range_given=1 QuantizeAndDequantizeV3 ratio=1 DecodeAndCropJpeg DecodeJpeg
    recall_target=1064514355 ApproxTopK reduction_dimension=-1 ApproxTopK
    reduction_input_size_override=-1 ApproxTopK reduction_type=MEAN ConditionalAccumulator
    ResourceConditionalAccumulator SparseConditionalAccumulator replace_control_characters=0
    UnicodeDecode UnicodeDecodeWithOffsets UnicodeTranscode replace_global=1 RegexReplace
    StaticRegexReplace replacement_char=65533 UnicodeDecode UnicodeDecodeWithOffsets UnicodeEncode
    UnicodeTranscode replicate_on_split=0 RangeDataset TensorSliceDataset require_non_empty=0
    ShardDataset rerandomize_each_iteration=0 RandomDatasetV2 reshuffle_each_iteration=1
    GlobalShuffleDataset ShuffleAndRepeatDataset ShuffleAndRepeatDatasetV2 ShuffleDataset
    ShuffleDatasetV3 resize_align_corners=0 FusedResizeAndPadConv2D resize_if_index_out_of_bounds=0
    TensorListSetItem reverse=0 Cumprod Cumsum CumulativeLogsumexp NthElement rhs_dilation=[]
    UniformQuantizedConvolution UniformQuantizedConvolutionHybrid rhs_quantization_axis=-1
    UniformQuantizedAdd UniformQuantizedConvolution UniformQuantizedConvolutionHybrid
    UniformQuantizedDot UniformQuantizedDotHybrid right_context=0 AudioMicrofrontend rnn_mode=lstm
    CudnnRNN CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3 CudnnRNNCanonicalToParams
    CudnnRNNCanonicalToParamsV2 CudnnRNNParamsSize CudnnRNNParamsToCanonical
    CudnnRNNParamsToCanonicalV2 CudnnRNNV2 CudnnRNNV3 round_mode=HALF_AWAY_FROM_ZERO QuantizeV2
    round_mode=HALF_TO_EVEN QuantizeAndDequantizeV2 QuantizeAndDequantizeV4 rounds=4
    RandomIndexShuffle sample_rate=16000 AudioMicrofrontend sanitize=0 DecodeProtoV2 scale_shift=6
    AudioMicrofrontend scientific=0 AsString seed2=0 AllCandidateSampler ComputeAccidentalHits
    CudnnRNN CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3 CudnnRNNCanonicalToParams
    CudnnRNNCanonicalToParamsV2 CudnnRNNParamsSize CudnnRNNParamsToCanonical
    CudnnRNNParamsToCanonicalV2 CudnnRNNV2 CudnnRNNV3 FixedUnigramCandidateSampler FractionalAvgPool
    FractionalMaxPool LearnedUnigramCandidateSampler LogUniformCandidateSampler Multinomial
    ParameterizedTruncatedNormal RandomCrop RandomGamma RandomPoisson RandomPoissonV2 RandomShuffle
    RandomShuffleQueue RandomShuffleQueueV2 RandomStandardNormal RandomUniform RandomUniformInt
    SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 ThreadUnsafeUnigramCandidateSampler
    TruncatedNormal UniformCandidateSampler seed=0 AllCandidateSampler ComputeAccidentalHits
    CudnnRNN CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3 CudnnRNNCanonicalToParams
    CudnnRNNCanonicalToParamsV2 CudnnRNNParamsSize CudnnRNNParamsToCanonical
    CudnnRNNParamsToCanonicalV2 CudnnRNNV2 CudnnRNNV3 FixedUnigramCandidateSampler FractionalAvgPool
    FractionalMaxPool LearnedUnigramCandidateSampler LogUniformCandidateSampler Multinomial
    ParameterizedTruncatedNormal RandomCrop RandomGamma RandomPoisson RandomPoissonV2 RandomShuffle
    RandomShuffleQueue RandomShuffleQueueV2 RandomStandardNormal RandomUniform RandomUniformInt
    RiscRandomUniform SampleDistortedBoundingBox SampleDistortedBoundingBoxV2
    ThreadUnsafeUnigramCandidateSampler TruncatedNormal UniformCandidateSampler select_cols=[]
    DecodeCSV separator= ReduceJoin StringJoin UnsortedSegmentJoin shape=? Placeholder shape_dtype=3
    StatelessRandomGammaV3 shape_dtype=9 NonDeterministicInts StatefulStandardNormal
    StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform StatefulUniformFullInt
    StatefulUniformInt shape_type=3 ConcatOffset shapes=[] Barrier FIFOQueue FIFOQueueV2
    PaddingFIFOQueue PaddingFIFOQueueV2 RandomShuffleQueue RandomShuffleQueueV2 shard=0
    FixedUnigramCandidateSampler sharding= XlaSharding shared_name= AddManySparseToTensorsMap
    AddSparseToTensorsMap Barrier BatchFunction BoostedTreesEnsembleResourceHandleOp
    BoostedTreesQuantileStreamResourceHandleOp ConditionalAccumulator
    ExperimentalStatsAggregatorHandle ExperimentalThreadPoolHandle FIFOQueue FIFOQueueV2 HashTable
    HashTableV2 IdentityReader IdentityReaderV2 MapClear MapIncompleteSize MapPeek MapSize MapStage
    MapUnstage MapUnstageNoKey MutableDenseHashTable MutableDenseHashTableV2 MutableHashTable
    MutableHashTableOfTensors MutableHashTableOfTensorsV2 MutableHashTableV2 MutexV2 OneShotIterator
    OrderedMapClear OrderedMapIncompleteSize OrderedMapPeek OrderedMapSize OrderedMapStage
    OrderedMapUnstage OrderedMapUnstageNoKey PaddingFIFOQueue PaddingFIFOQueueV2 PriorityQueue
    PriorityQueueV2 RandomShuffleQueue RandomShuffleQueueV2 ResourceConditionalAccumulator
    SparseConditionalAccumulator Stage StageClear StagePeek StageSize StatsAggregatorHandle
    StatsAggregatorHandleV2 StubResourceHandleOp SummaryWriter TakeManySparseFromTensorsMap
    ThreadPoolHandle Unstage VarHandleOp Variable VariableV2 shortest=0 AsString shrink_axis_mask=0
    ResourceStridedSliceAssign StridedSlice StridedSliceAssign StridedSliceGrad
    TensorStridedSliceUpdate signed_input=1 QuantizeAndDequantize QuantizeAndDequantizeV2
    QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 skip_empty=1 StringSplit slack_period=0
    PrefetchDataset sloppy=0 ExperimentalParseExampleDataset ParallelInterleaveDatasetV2
    ParallelMapDataset ParseExampleDataset smoothing_bits=10 AudioMicrofrontend sorted=1 TopK TopKV2
    sparse_gradient=0 SparseSegmentMean SparseSegmentMeanWithNumSegments SparseSegmentSqrtN
    SparseSegmentSqrtNWithNumSegments SparseSegmentSum SparseSegmentSumWithNumSegments
    split_type=inequality BoostedTreesCalculateBestFeatureSplit
    BoostedTreesSparseCalculateBestFeatureSplit squeeze_dims=[] RiscSqueeze Squeeze src_format=NHWC
    DataFormatDimMap DataFormatVecPermute stack_name= StackV2 stop_on_empty_dataset=0
    DirectedInterleaveDataset string_val=abc DefaultAttrs summarize=3 Assert Print StringFormat
    swap_memory=0 StackPushV2 template=%25s StringFormat tensor_array_name= TensorArrayV3
    tensor_debug_mode=-1 DebugIdentityV2 DebugNumericSummaryV2 tensor_id=-1 DebugNumericSummaryV2
    tensor_name= Copy CopyHost DebugIdentity DebugIdentityV3 DebugNanCount DebugNumericSummary
    tfdbg_context_id= DebugIdentityV2 tfdbg_run_id= DebugIdentityV2 time_major=1 CudnnRNNBackpropV3
    CudnnRNNV3 timeout_ms=-1 BarrierTakeMany QueueDequeue QueueDequeueMany QueueDequeueManyV2
    QueueDequeueUpTo QueueDequeueUpToV2 QueueDequeueV2 QueueEnqueue QueueEnqueueMany
    QueueEnqueueManyV2 QueueEnqueueV2 tolerance=925353388 ApproximateEqual transpose_a=0 MatMul
    QuantizedMatMul QuantizedMatMulWithBias QuantizedMatMulWithBiasAndDequantize
    QuantizedMatMulWithBiasAndRelu QuantizedMatMulWithBiasAndReluAndRequantize
    QuantizedMatMulWithBiasAndRequantize RiscDot SparseMatMul SparseMatrixMatMul
    SparseMatrixSparseMatMul transpose_b=0 MatMul QuantizedMatMul QuantizedMatMulWithBias
    QuantizedMatMulWithBiasAndDequantize QuantizedMatMulWithBiasAndRelu
    QuantizedMatMulWithBiasAndReluAndRequantize QuantizedMatMulWithBiasAndRequantize RiscDot
    SparseMatMul SparseMatrixMatMul SparseMatrixSparseMatMul transpose_output=0 SparseMatrixMatMul
    try_recover_truncated=0 DecodeAndCropJpeg DecodeJpeg type_val=3 DefaultAttrs uniform_noise=1
    ExtractGlimpse ExtractGlimpseV2 unigrams=[] FixedUnigramCandidateSampler unit=BYTE StringLength
    Substr unspecified_dims=[] XlaSharding XlaSpmdFullToShardShape XlaSpmdShardToFullShape
    update_slots=1 ApplyAdagrad ApplyAdagradV2 ResourceApplyAdagrad ResourceApplyAdagradV2
    ResourceSparseApplyAdagrad ResourceSparseApplyAdagradV2 SparseApplyAdagrad SparseApplyAdagradV2
    upper_band_limit=1172987904 AudioMicrofrontend upper_bound=2139095040 DebugNumericSummary
    upper_frequency_limit=1165623296 Mfcc use_cudnn_on_gpu=1 Conv2D Conv2DBackpropFilter
    Conv2DBackpropFilterV2 Conv2DBackpropInput Conv2DBackpropInputV2 use_default_device=1
    ScanDataset use_fallback=1 ExperimentalRebatchDataset RebatchDataset
    use_image_if_no_bounding_boxes=0 SampleDistortedBoundingBox SampleDistortedBoundingBoxV2
    StatelessSampleDistortedBoundingBox use_inter_op_parallelism=1 ExperimentalMapDataset MapDataset
    ParallelMapDataset ParallelMapDatasetV2 ReduceDataset use_locking=0 ApplyAdaMax ApplyAdadelta
    ApplyAdagrad ApplyAdagradDA ApplyAdagradV2 ApplyAdam ApplyAddSign ApplyCenteredRMSProp ApplyFtrl
    ApplyFtrlV2 ApplyGradientDescent ApplyMomentum ApplyPowerSign ApplyProximalAdagrad
    ApplyProximalGradientDescent ApplyRMSProp AssignAdd AssignSub ResourceApplyAdaMax
    ResourceApplyAdadelta ResourceApplyAdagrad ResourceApplyAdagradDA ResourceApplyAdagradV2
    ResourceApplyAdam ResourceApplyAdamWithAmsgrad ResourceApplyAddSign ResourceApplyCenteredRMSProp
    ResourceApplyFtrl ResourceApplyFtrlV2 ResourceApplyGradientDescent ResourceApplyKerasMomentum
    ResourceApplyMomentum ResourceApplyPowerSign ResourceApplyProximalAdagrad
    ResourceApplyProximalGradientDescent ResourceApplyRMSProp ResourceSparseApplyAdadelta
    ResourceSparseApplyAdagrad ResourceSparseApplyAdagradDA ResourceSparseApplyAdagradV2
    ResourceSparseApplyCenteredRMSProp ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2
    ResourceSparseApplyKerasMomentum ResourceSparseApplyMomentum ResourceSparseApplyProximalAdagrad
    ResourceSparseApplyProximalGradientDescent ResourceSparseApplyRMSProp ScatterAdd ScatterDiv
    ScatterMax ScatterMin ScatterMul ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdSub ScatterSub
    SparseApplyAdadelta SparseApplyAdagrad SparseApplyAdagradDA SparseApplyAdagradV2
    SparseApplyCenteredRMSProp SparseApplyFtrl SparseApplyFtrlV2 SparseApplyMomentum
    SparseApplyProximalAdagrad SparseApplyProximalGradientDescent SparseApplyRMSProp use_locking=1
    Assign ResourceScatterNdAdd ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub
    ResourceScatterNdUpdate ScatterNdUpdate ScatterUpdate use_nesterov=0 ApplyAdam ApplyMomentum
    ResourceApplyAdam ResourceApplyKerasMomentum ResourceApplyMomentum
    ResourceSparseApplyKerasMomentum ResourceSparseApplyMomentum SparseApplyMomentum
    use_node_name_sharing=0 HashTable HashTableV2 MutableDenseHashTable MutableDenseHashTableV2
    MutableHashTable MutableHashTableOfTensors MutableHashTableOfTensorsV2 MutableHashTableV2
    use_peephole=0 BlockLSTM BlockLSTMV2 LSTMBlockCell use_quote_delim=1 DecodeCSV
    use_shardy_partitioner=0 XlaCallModule use_unbounded_threadpool=0 ParallelMapDatasetV2
    validate_indices=1 DenseToDenseSetOperation DenseToSparseSetOperation Gather ResourceGather
    SetSize SparseToDense SparseToSparseSetOperation validate_shape=0 AssignVariableOp
    validate_shape=1 Assign variance_epsilon=925353388 QuantizedInstanceNorm vocab_file=
    FixedUnigramCandidateSampler vocab_size=-1 InitializeTableFromTextFile
    InitializeTableFromTextFileV2 wait_for_incomplete=0 BarrierTakeMany width=-1 AsString
    window_size=25 AudioMicrofrontend window_step=10 AudioMicrofrontend window_strides=[]
    UniformQuantizedConvolution UniformQuantizedConvolutionHybrid x_density=300 EncodeJpeg
    xmp_metadata= EncodeJpeg y_density=300 EncodeJpeg zero_padding=0 AudioMicrofrontend
"""

# The outputs of each op that has several. `name*N` is a list as long as attribute N says.
OUTPUTS = b"""
    =a*n_a,b MixedStruct =a*n_a,b*n_b,c*t_c ComplexStruct =a,b FloatOutputStringOutput
    IntOutputFloatOutput RefOutputFloatOutput TwoFloatOutputs TwoIntOutputs =a,b,c,d,e
    FiveFloatOutputs =a_val_grad,b_val_grad SparseAddGrad
    =activations,min_activations,max_activations QuantizedRelu QuantizedRelu6 QuantizedReluX
    =activations,preserved_received_unique_vectors
    XlaSparseDenseMatmulPositionalWeightedWithCsrInput
    =activations,preserved_valencies,preserved_vectors
    XlaSparseDenseMatmulCustomCombinerOnTcWithCsrInput
    =activations,row_pointers,sorted_embedding_ids,sorted_sample_ids,sorted_gains
    XlaSparseDenseMatmul =audio,sample_rate DecodeWav
    =backprops_wrt_input,backprop_wrt_min,backprop_wrt_max FakeQuantWithMinMaxVarsGradient
    FakeQuantWithMinMaxVarsPerChannelGradient =begin,size,bboxes SampleDistortedBoundingBox
    SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox
    =context_sparse_indices*Ncontext_sparse,context_sparse_values*context_sparse_types,context_sparse_shapes*Ncontext_sparse,context_dense_values*Tcontext_dense,context_ragged_values*context_ragged_value_types,context_ragged_row_splits*context_ragged_split_types,feature_list_sparse_indices*Nfeature_list_sparse,feature_list_sparse_values*feature_list_sparse_types,feature_list_sparse_shapes*Nfeature_list_sparse,feature_list_dense_values*feature_list_dense_types,feature_list_dense_lengths*Nfeature_list_dense,feature_list_ragged_values*feature_list_ragged_value_types,feature_list_ragged_outer_splits*feature_list_ragged_split_types,feature_list_ragged_inner_splits*feature_list_ragged_split_types
    ParseSequenceExampleV2
    =context_sparse_indices*Ncontext_sparse,context_sparse_values*context_sparse_types,context_sparse_shapes*Ncontext_sparse,context_dense_values*Tcontext_dense,feature_list_sparse_indices*Nfeature_list_sparse,feature_list_sparse_values*feature_list_sparse_types,feature_list_sparse_shapes*Nfeature_list_sparse,feature_list_dense_values*feature_list_dense_types
    ParseSingleSequenceExample
    =context_sparse_indices*Ncontext_sparse,context_sparse_values*context_sparse_types,context_sparse_shapes*Ncontext_sparse,context_dense_values*Tcontext_dense,feature_list_sparse_indices*Nfeature_list_sparse,feature_list_sparse_values*feature_list_sparse_types,feature_list_sparse_shapes*Nfeature_list_sparse,feature_list_dense_values*feature_list_dense_types,feature_list_dense_lengths*Nfeature_list_dense
    ParseSequenceExample =cs_prev_grad,dicfo,wci_grad,wcf_grad,wco_grad LSTMBlockCellGrad =d,e Foo1
    Foo2 Foo3 =d_values,d_default_value RaggedFillEmptyRowsGrad SparseFillEmptyRowsGrad
    =d_x,d_h_prev,d_c_bar,d_r_bar_u_bar GRUBlockCellGrad
    =decoded_indices*top_paths,decoded_values*top_paths,decoded_shape*top_paths,log_probability
    CTCBeamSearchDecoder =decoded_indices,decoded_values,decoded_shape,log_probability
    CTCGreedyDecoder =dx,dm,dv,db,dg BatchNormWithGlobalNormalizationGrad =e,v BatchSelfAdjointEigV2
    Eig SelfAdjointEigV2 =grad_handle,flow_out TensorArrayGradV3 TensorArrayGradWithShape
    =handle,deleter AnonymousIteratorV2 AnonymousMemoryCache AnonymousMultiDeviceIterator
    AnonymousRandomSeedGenerator AnonymousSeedGenerator =handle,flow TensorArrayV3 =i,cs,f,o,ci,co,h
    BlockLSTM BlockLSTMV2 LSTMBlockCell =indices,ids,weights ComputeAccidentalHits
    =indices,keys,values*component_types BarrierTakeMany =indices,values,dense_shape
    CSRSparseMatrixToSparseTensor =indices,values,shape SparseAccumulatorTakeGradient StringSplit
    StringSplitV2 =input_backprop,input_h_backprop,input_c_backprop,params_backprop CudnnRNNBackprop
    CudnnRNNBackpropV2 CudnnRNNBackpropV3 =input_backprop,input_min_backprop,input_max_backprop
    QuantizeAndDequantizeV4Grad =key,counter StatelessRandomGetKeyCounter =key,counter,alg
    StatelessRandomGetKeyCounterAlg =key,value ReaderRead ReaderReadV2 =key,values*dtypes
    MapUnstageNoKey OrderedMapUnstageNoKey =keys,values LookupTableExport LookupTableExportV2
    ReaderReadUpTo ReaderReadUpToV2 =lhs_output,rhs_output XlaBroadcastHelper =loss,backprop
    SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits =loss,gradient CTCLoss
    CTCLossV2 =lu,p Lu =max_ids_per_sparse_core,max_unique_ids_per_sparse_core
    GetStatsFromListOfSparseCoreCooTensors =nearest_center_indices,nearest_center_distances
    NearestNeighbors =ngrams,ngrams_splits StringNGrams
    =nmsed_boxes,nmsed_scores,nmsed_classes,valid_detections CombinedNonMaxSuppression
    =node_ids,gains,feature_dimensions,thresholds,left_node_contribs,right_node_contribs,split_with_default_directions
    BoostedTreesCalculateBestFeatureSplit BoostedTreesSparseCalculateBestFeatureSplit
    =node_ids,gains,feature_ids,feature_dimensions,thresholds,left_node_contribs,right_node_contribs,split_with_default_directions
    BoostedTreesCalculateBestFeatureSplitV2
    =node_ids_list*num_features,gains_list*num_features,thresholds_list*num_features,left_node_contribs_list*num_features,right_node_contribs_list*num_features
    BoostedTreesCalculateBestGainsPerFeature =out,idx ListDiff =out,min_out,max_out QuantizedMatMul
    QuantizedMatMulWithBias QuantizedMatMulWithBiasAndRelu
    QuantizedMatMulWithBiasAndReluAndRequantize QuantizedMatMulWithBiasAndRequantize
    =out_example_state_data,out_delta_sparse_weights*num_sparse_features,out_delta_dense_weights*num_dense_features
    SdcaOptimizer SdcaOptimizerV2 =output,argmax MaxPoolWithArgmax =output,min_out,max_out
    QuantizedBiasAdd =output,min_output,max_output QuantizedAvgPool QuantizedConv2D
    QuantizedConv2DAndRelu QuantizedConv2DAndReluAndRequantize QuantizedConv2DAndRequantize
    QuantizedConv2DPerChannel QuantizedConv2DWithBias QuantizedConv2DWithBiasAndRelu
    QuantizedConv2DWithBiasAndReluAndRequantize QuantizedConv2DWithBiasAndRequantize
    QuantizedConv2DWithBiasSignedSumAndReluAndRequantize QuantizedConv2DWithBiasSumAndRelu
    QuantizedConv2DWithBiasSumAndReluAndRequantize QuantizedDepthwiseConv2D
    QuantizedDepthwiseConv2DWithBias QuantizedDepthwiseConv2DWithBiasAndRelu
    QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize QuantizedMaxPool
    =output,output_h,output_c,reserve_space CudnnRNN
    =output,output_h,output_c,reserve_space,host_reserved CudnnRNNV2 CudnnRNNV3
    =output,output_min,output_max QuantizeDownAndShrinkRange QuantizeV2 QuantizedConcat
    QuantizedConcatV2 QuantizedReshape Requantize RequantizePerChannel
    =output,row_pooling_sequence,col_pooling_sequence FractionalAvgPool FractionalMaxPool
    =output,segments IsotonicRegression =output,sorted_unique_indices SparseSegmentMeanGradV2
    SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2 =output,value_index Merge RefMerge
    =output1,output2 Namespace>TestStringOutput TestStringOutput =output_false,output_true RefSwitch
    Switch =output_handle,tensor TensorListPopBack
    =output_indices*num_split,output_values*num_split,output_shape*num_split SparseSplit
    =output_indices,output_shape SparseReshape =output_indices,output_values SparseReorder
    SparseSparseMaximum SparseSparseMinimum
    =output_indices,output_values,empty_row_indicator,reverse_index_map SparseFillEmptyRows
    =output_indices,output_values,output_dense_shape DenseCountSparseOutput RaggedCountSparseOutput
    SparseCountSparseOutput =output_indices,output_values,output_shape SparseConcat SparseCross
    SparseCrossHashed SparseCrossV2 SparseReduceMaxSparse SparseReduceSumSparse SparseSlice
    =output_key,output XlaRngBitGenerator =output_min,output_max RequantizationRange
    RequantizationRangePerChannel =output_nested_splits*OUTPUT_RAGGED_RANK,output_dense_values
    RaggedGather =output_nested_splits*output_ragged_rank,output_dense_values
    RaggedTensorFromVariant =output_value_rowids,output_values,empty_row_indicator,reverse_index_map
    RaggedFillEmptyRows =output_values,output_row_splits RaggedCross
    =partial_logits,tree_ids,node_ids BoostedTreesTrainingPredict =q,r Qr =r,u,c,h GRUBlockCell
    =r0,r1 BroadcastGradientArgs =remapping,num_present GenerateVocabRemapping
    =resized_images,out_min,out_max QuantizedResizeBilinear =result,result_min,result_max
    QuantizedBatchNormWithGlobalNormalization =result_indices,result_values,result_shape
    DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation
    =rois,roi_probabilities GenerateBoundingBoxProposals =row_ids,col_ids,gains ConvertToCooTensor
    =row_ids_list*num_sc_per_chip,col_ids_list*num_sc_per_chip,gains_list*num_sc_per_chip
    ConvertToListOfSparseCoreCooTensors
    =row_pointers,sorted_sample_ids,sorted_token_ids,sorted_gains,row_pointers_unpadded_size,ids_unpadded_size,num_minibatches_per_sc
    ConvertToSparseCoreCsrWrappedCooTensor =row_ptrs,col_inds,values CSRSparseMatrixComponents
    =row_splits,char_values UnicodeDecode =row_splits,char_values,char_to_byte_starts
    UnicodeDecodeWithOffsets =rt_nested_splits,rt_dense_values RaggedRange =s,u,v BatchSvd Svd
    XlaSvd =sampled_candidates,true_expected_count,sampled_expected_count AllCandidateSampler
    FixedUnigramCandidateSampler LearnedUnigramCandidateSampler LogUniformCandidateSampler
    ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler
    =selected_indices,selected_scores,valid_outputs NonMaxSuppressionV5
    =selected_indices,valid_outputs NonMaxSuppressionV4 =sign,log_abs_determinant
    LogMatrixDeterminant =sizes,values*output_types DecodeProtoV2 =sorted_keys,sorted_values
    XlaKeyValueSort =sorted_row_ids,sorted_col_ids,sorted_gains,id_counts
    SortListOfSparseCoreCooTensors
    =sparse_indices*Nsparse,sparse_values*sparse_types,sparse_shapes*Nsparse,dense_values*Tdense
    ParseExample
    =sparse_indices*num_sparse,sparse_values*sparse_types,sparse_shapes*num_sparse,dense_values*Tdense
    ParseSingleExample
    =sparse_indices*num_sparse,sparse_values*sparse_types,sparse_shapes*num_sparse,dense_values*Tdense,ragged_values*ragged_value_types,ragged_row_splits*ragged_split_types
    ParseExampleV2 =sparse_indices,sparse_values,sparse_dense_shape RaggedTensorToSparse
    =sparse_indices,sparse_values,sparse_shape DeserializeManySparse DeserializeSparse
    TakeManySparseFromTensorsMap
    =stamp_token,num_trees,num_finalized_trees,num_attempted_layers,last_layer_nodes_range
    BoostedTreesGetEnsembleStates =stamp_token,tree_ensemble_serialized
    BoostedTreesSerializeEnsemble =stats_summary_indices,stats_summary_values,stats_summary_shape
    BoostedTreesSparseAggregateStats =sum_indices,sum_values,sum_shape SparseAdd =tensor,lengths
    TensorListConcat TensorListConcatV2 =topk,topk_indices TopKUnique TopKWithUnique
    =updated_embedding_table,updated_accumulator XlaSparseCoreAdagrad
    XlaSparseDenseMatmulGradWithAdagradAndCsrInput
    XlaSparseDenseMatmulGradWithAdagradAndStaticBufferSize
    =updated_embedding_table,updated_accumulator,updated_linear XlaSparseCoreFtrl
    XlaSparseDenseMatmulGradWithFtrlAndCsrInput XlaSparseDenseMatmulGradWithFtrlAndStaticBufferSize
    =updated_embedding_table,updated_accumulator,updated_linear,updated_weights
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithFtrlAndCsrInput
    =updated_embedding_table,updated_accumulator,updated_momenta
    XlaSparseDenseMatmulGradWithAdagradMomentumAndCsrInput
    XlaSparseDenseMatmulGradWithAdagradMomentumAndStaticBufferSize
    =updated_embedding_table,updated_accumulator,updated_momenta,updated_weights
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradMomentumAndCsrInput
    =updated_embedding_table,updated_accumulator,updated_momentum XlaSparseCoreAdagradMomentum
    =updated_embedding_table,updated_accumulator,updated_weights
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradAndCsrInput
    =updated_embedding_table,updated_embedding_table_accumulator,updated_weights*N
    XlaSparseDenseMatmulPositionalWeightedGradWithAdagradAndCsrInput
    =updated_embedding_table,updated_momenta,updated_velocity
    XlaSparseDenseMatmulGradWithAdamAndCsrInput XlaSparseDenseMatmulGradWithAdamAndStaticBufferSize
    =updated_embedding_table,updated_momenta,updated_velocity,updated_weights
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdamAndCsrInput
    =updated_embedding_table,updated_velocity,updated_momentum XlaSparseCoreAdam
    =updated_embedding_table,updated_weights
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithSgdAndCsrInput =updated_tables*N,updated_weights
    XlaSparseDenseMatmulCustomCombinerOnTcGradWithCsrInput =value,lengths TensorArrayConcatV3
    =values,indices ApproxTopK TopK TopKV2 =w,v XlaSelfAdjointEig
    =weights*num_params,biases*num_params CudnnRNNParamsToCanonical
    =weights*num_params_weights,biases*num_params_biases CudnnRNNParamsToCanonicalV2
    =x_backprop,scale_backprop,offset_backprop,reserve_space_3,reserve_space_4 FusedBatchNormGrad
    FusedBatchNormGradV2 =x_backprop,scale_backprop,offset_backprop,reserve_space_4,reserve_space_5
    FusedBatchNormGradV3 =x_grad,cs_prev_grad,h_prev_grad,w_grad,wci_grad,wcf_grad,wco_grad,b_grad
    BlockLSTMGrad BlockLSTMGradV2 =y,batch_mean,batch_variance,reserve_space_1,reserve_space_2
    FusedBatchNorm FusedBatchNormV2
    =y,batch_mean,batch_variance,reserve_space_1,reserve_space_2,reserve_space_3 FusedBatchNormV3
    =y,idx Unique UniqueV2 =y,idx,count UniqueWithCounts UniqueWithCountsV2 =y,y_min,y_max
    QuantizedInstanceNorm =z,min_z,max_z QuantizedAdd QuantizedMul
"""
