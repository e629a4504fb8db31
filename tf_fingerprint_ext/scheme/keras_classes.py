"""Which objects in a Keras config are Keras's own. It decides IDs, so the lists never change."""

from typing import Any

_NAMES = """
    AUC AbstractRNNCell Accuracy Activation ActivityRegularization Adadelta Adafactor Adagrad Adam
    AdamW Adamax AdaptiveAveragePooling1D AdaptiveAveragePooling2D AdaptiveAveragePooling3D
    AdaptiveMaxPooling1D AdaptiveMaxPooling2D AdaptiveMaxPooling3D Add AddLoss AddMetric
    AdditiveAttention AlphaDropout AtrousConvolution1D AtrousConvolution2D Attention AugMix
    AutoContrast Average AveragePooling1D AveragePooling2D AveragePooling3D BatchNormalization
    Bidirectional BinaryAccuracy BinaryCrossentropy BinaryFocalCrossentropy BinaryIoU CTC
    CategoricalAccuracy CategoricalCrossentropy CategoricalFocalCrossentropy
    CategoricalGeneralizedCrossEntropy CategoricalHinge CategoryEncoding CenterCrop Circle
    ClassMethod CompositeTensor Concatenate ConcordanceCorrelation Constant Constraint
    ContrastLimitedAdaptiveHistogramEqualization Conv1D Conv1DTranspose Conv2D Conv2DTranspose
    Conv3D Conv3DTranspose ConvLSTM1D ConvLSTM2D ConvLSTM3D Convolution1D Convolution2D
    Convolution3D CosineDecay CosineDecayRestarts CosineSimilarity Cropping1D Cropping2D Cropping3D
    Cross CuDNNGRU CuDNNLSTM CutMix DTypePolicy Deconvolution2D Dense DenseFeatures DepthwiseConv1D
    DepthwiseConv2D Dice Discretization Dot Dropout ELU EinsumDense Embedding Equalization
    ExponentialDecay F1Score FBetaScore FalseNegatives FalsePositives Feature FeatureSpace Flatten
    FlaxLayer FloatDTypePolicy Ftrl Functional GRU GRUCell GaussianDropout GaussianNoise
    GlobalAveragePooling1D GlobalAveragePooling2D GlobalAveragePooling3D GlobalMaxPooling1D
    GlobalMaxPooling2D GlobalMaxPooling3D GlorotNormal GlorotUniform GroupNormalization
    GroupedQueryAttention HashedCrossing Hashing HeNormal HeUniform Highway Hinge Huber Identity
    Initializer InputLayer InstanceMethod InstanceProperty IntegerLookup InverseTimeDecay IoU
    JaxLayer KLDivergence L1 L1L2 L2 LSTM LSTMCell Lamb Lambda Layer LayerNormalization LeakyReLU
    LearningRateSchedule LecunNormal LecunUniform Lion LocallyConnected1D LocallyConnected2D LogCosh
    LogCoshError Loss LossScaleOptimizer Masking MaxNorm MaxNumBoundingBoxes MaxPooling1D
    MaxPooling2D MaxPooling3D Maximum MaxoutDense Mean MeanAbsoluteError MeanAbsolutePercentageError
    MeanIoU MeanMetricWrapper MeanRelativeError MeanSquaredError MeanSquaredLogarithmicError
    MeanTensor MelSpectrogram Merge Metric MinMaxNorm Minimum MixUp Model Mosaic MultiHeadAttention
    Multiply Nadam NonNeg Normalization OneHotIoU OneHotMeanIoU Ones Optimizer Orthogonal
    OrthogonalRegularizer PReLU PearsonCorrelation Permute PiecewiseConstantDecay Pipeline Poisson
    Policy PolynomialDecay Precision PrecisionAtRecall QuantizedDTypePolicy
    QuantizedFloat8DTypePolicy R2Score RMSNormalization RMSprop RNN RadialConstraint RandAugment
    RandomBrightness RandomColorDegeneration RandomColorJitter RandomContrast RandomCrop
    RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomHeight
    RandomHue RandomInvert RandomNormal RandomPerspective RandomPosterization RandomRotation
    RandomSaturation RandomSharpness RandomShear RandomTranslation RandomUniform RandomWidth
    RandomZoom ReLU Recall RecallAtPrecision Regularizer RepeatVector Rescaling Reshape Resizing
    ReversibleEmbedding RootMeanSquaredError SGD STFT STFTSpectrogram ScheduleFreeAdamW
    SensitivityAtSpecificity SeparableConv1D SeparableConv2D SeparableConvolution2D Sequential
    SimpleRNN SimpleRNNCell SlicingOpLambda Softmax Solarization SparseCategoricalAccuracy
    SparseCategoricalCrossentropy SparseCategoricalFocalCrossentropy SparseTopKCategoricalAccuracy
    SpatialDropout1D SpatialDropout2D SpatialDropout3D SpecificityAtSensitivity
    SpectralNormalization SquaredHinge StackedRNNCells StringLookup Subtract Sum
    SyncBatchNormalization TFOpLambda TFSMLayer TensorFlowOpLayer TensorShape TernaryDense
    TextVectorization ThresholdedReLU TimeDistributed TimeDistributedDense TopKCategoricalAccuracy
    TorchModuleWrapper TrueNegatives TruePositives TruncatedNormal Tversky TypeSpec UnitNorm
    UnitNormalization UpSampling1D UpSampling2D UpSampling3D VarianceScaling Wrapper ZeroPadding1D
    ZeroPadding2D ZeroPadding3D Zeros
"""
LISTED = frozenset(_NAMES.split())

# These match regular expressions against the paths of layers, so any name may matter to them.
MATCH_PATHS = frozenset({"DTypePolicyMap", "MultiOptimizer", "Muon", "OptimizerMap"})

# Keras 2.11 to 2.15 write their own optimizers into HDF5 files as if they were custom.
_OPTIMIZERS = "Adadelta Adafactor Adagrad Adam AdamW Adamax Ftrl Lion Nadam RMSprop SGD"
_ALIASES = frozenset(f"Custom>{name}" for name in _OPTIMIZERS.split())
PACKAGES = ("keras", "tf_keras")


def is_object(value: Any) -> bool:
    """Whether Keras would make an object of this value, and not a plain dict."""
    return type(value) is dict and type(value.get("class_name")) is str and "config" in value


def is_value(obj: dict[str, Any]) -> bool:
    """Whether the object only wraps a value that JSON lacks, as `__tuple__` does."""
    name: str = obj["class_name"]
    return name.startswith("__") and name.endswith("__")


def is_own(obj: dict[str, Any]) -> bool:
    """Whether Keras itself has the object's code. HDF5 files give no module, only a name."""
    name = obj["class_name"]
    if is_value(obj):
        return True
    if "module" not in obj:
        return name in LISTED or name in MATCH_PATHS or name in _ALIASES
    module = obj["module"]
    in_keras = type(module) is str and module.partition(".")[0] in PACKAGES
    return in_keras and obj.get("registered_name") in (None, name)


def names_no_layer(obj: dict[str, Any]) -> bool:
    """Whether it is known that no string among the object's settings refers to a layer."""
    name = obj["class_name"]
    if name == "function":
        return True
    is_op = str(obj.get("module")).startswith("keras.src.ops.")
    return is_own(obj) and (name in LISTED or is_op or is_value(obj))
