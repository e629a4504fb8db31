"""What a Keras config runs or reads that the file's weights and settings do not show."""

from collections.abc import Iterable, Iterator
from typing import Any

from tf_fingerprint_ext.graph.ops import FILE_READ, PYTHON
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.scheme import keras_classes as classes
from tf_fingerprint_ext.scheme.keras_config import Config
from tf_fingerprint_ext.scheme.keras_names import Name, layers_of, settings_of
from tf_fingerprint_ext.text import printable, some


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These hold bytecode or a pickle, or call whatever function or method their settings name.
RUN_CODE = _words("""
    Lambda __lambda__ TorchModuleWrapper JaxLayer FlaxLayer TFSMLayer TensorFlowOpLayer TFOpLambda
    SlicingOpLambda InstanceMethod ClassMethod InstanceProperty
""")
_PURE_PREFIXES = _words("""
    __operators__. audio. batch_to_space bitwise. broadcast_ clip_by_ debugging.assert_ dtypes.
    dynamic_ histogram_fixed_width image. io.decode_ io.encode_ io.parse_ linalg. losses. math. nn.
    quantization. ragged. random.stateless_ sets. signal. space_to_batch sparse. strings.
    tensor_scatter_nd_ to_
""")
_PURE_FUNCTIONS = _words("""
    arg_max arg_min argsort as_string batch_gather bitcast boolean_mask cast concat
    convert_to_tensor debugging.check_numerics div edit_distance einsum ensure_shape expand_dims
    extract_volume_patches eye fill fingerprint floor_div gather gather_nd identity identity_n
    linspace meshgrid norm one_hot ones ones_like pad parallel_stack random.categorical random.gamma
    random.multinomial random.normal random.poisson random.shuffle random.truncated_normal
    random.uniform range rank realdiv repeat reshape reverse reverse_sequence roll scatter_nd
    searchsorted sequence_mask shape shape_n size slice sort split squeeze stack stop_gradient
    strided_slice string_split substr tensordot tile transpose truncatediv truncatemod unique
    unique_with_counts unravel_index unstack where zeros zeros_like
""")
# A function object may name any function that Keras exports, even `keras.utils.get_file`.
_FUNCTION_PACKAGES = ("activations", "losses", "metrics")
# Keras's own as well, although the frozen list that decides IDs lacks them.
_FURTHER_CLASSES = _words("""
    AWQConfig AWQDTypePolicy AbsMaxQuantizer BucketizedColumn CrossedColumn EmbeddingColumn
    Float8QuantizationConfig GPTQConfig GPTQDTypePolicy HashedCategoricalColumn
    IdentityCategoricalColumn IdentityInitializer IndicatorColumn Int4DTypePolicy
    Int4QuantizationConfig Int8QuantizationConfig LinearModel NumericColumn OrthogonalInitializer
    QuantizationConfig RandomFourierFeatures STFTInitializer SequenceCategoricalColumn
    SequenceFeatures SequenceNumericColumn TernaryQuantizationConfig VocabularyFileCategoricalColumn
    VocabularyListCategoricalColumn WeightedCategoricalColumn WideDeepModel
""")
_KNOWN = classes.LISTED | classes.MATCH_PATHS | _FURTHER_CLASSES | {"TFDConcat", "TFDIdentity"}
_VALUES = _words("__bytes__ __ellipsis__ __keras_tensor__ __numpy__ __slice__ __tensor__ __tuple__")
_BUILTIN_FUNCTIONS = _words("""
    accuracy binary_accuracy binary_crossentropy binary_focal_crossentropy categorical_accuracy
    categorical_crossentropy categorical_focal_crossentropy categorical_generalized_cross_entropy
    categorical_hinge celu circle concordance_correlation cosine_similarity ctc dice elu exponential
    gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh hinge huber kl_divergence leaky_relu
    linear log_cosh log_sigmoid log_softmax mean_absolute_error mean_absolute_percentage_error
    mean_squared_error mean_squared_logarithmic_error mish pearson_correlation poisson relu relu6
    selu sigmoid silu soft_shrink softmax softplus softsign sparse_categorical_accuracy
    sparse_categorical_crossentropy sparse_categorical_focal_crossentropy sparse_plus sparse_sigmoid
    sparse_top_k_categorical_accuracy sparsemax squared_hinge squareplus swish tanh tanh_shrink
    threshold top_k_categorical_accuracy tversky
""")
# Further names that Keras resolves among its own functions and classes.
_ALIASES = _words("""
    acc bce cce ce cosine cosine_proximity crossentropy gaussian hard_swish huber_loss kld
    kullback_leibler_divergence laplacian logcosh mae mape mse msle normal one softmax_v2 uniform
    zero
""")
_OWN_NAMES = frozenset(n.lower().replace("_", "") for n in _BUILTIN_FUNCTIONS | _ALIASES | _KNOWN)
# The settings of feature columns that name a file.
FILE_SETTINGS = ("vocabulary_file", "ckpt_to_load_from")
_NAMES_A_FUNCTION = ("activation", "initializer", "_regularizer", "_constraint")
_COMPILED_FUNCTIONS = ("loss", "metrics", "weighted_metrics")


def effects(config: Config) -> list[Effect]:
    objects = list(_objects(config))
    found = {Effect(PYTHON, name, where) for where, name in _custom_names(config, objects)}
    for where, obj in objects:
        if _is_custom(obj):
            found.add(Effect(PYTHON, _title(obj), where))
        elif runs_code(obj):
            found.add(Effect(PYTHON, obj["class_name"].replace("__lambda__", "Lambda"), where))
    return sorted(found.union(file_reads(config)))


def file_reads(config: Config) -> list[Effect]:
    """Each pinned load asks, and hardly any model has one. So places are found only if needed."""
    if all(outside_file(obj) is None for obj in config.objects):
        return []
    reading = [(where, obj) for where, obj in _objects(config) if outside_file(obj) is not None]
    return sorted({Effect(FILE_READ, obj["class_name"], where) for where, obj in reading})


def runs_code(obj: dict[str, Any]) -> bool:
    return obj["class_name"] in RUN_CODE and not _is_pure_call(obj)


def stored_code(config: Config) -> list[Effect]:
    """The layers that hold bytecode or a pickle, or that call any function which they name."""
    found = set()
    for where, obj in _objects(config):
        if runs_code(obj) and not _is_named_lambda(obj):
            found.add(Effect(PYTHON, obj["class_name"].replace("__lambda__", "Lambda"), where))
    return sorted(found)


def _is_named_lambda(obj: dict[str, Any]) -> bool:
    """Whether a Lambda layer only passes its input to a function from Keras or from its loader."""
    if obj["class_name"] != "Lambda":
        return False
    settings = settings_of(obj)
    # Keras 2 marks its bytecode so. Keras 3's is an object of its own, the class `__lambda__`.
    forms = [settings.get(f"{name}_type") for name in ("function", "output_shape", "mask")]
    return "lambda" not in forms and not settings.get("arguments")


def notes(config: Config) -> list[str]:
    objects = config.objects
    titles = [_title(obj) for obj in objects if _is_custom(obj)]
    titles += [name for _, name in _custom_names(config, [("", obj) for obj in objects])]
    custom = sorted(set(map(printable, titles)))
    files = sorted({printable(path) for obj in objects if (path := outside_file(obj))})
    lines = []
    if custom:
        lines.append(
            f"The code of {some(custom)} is not in the file, so the ID covers only its settings "
            "and weights."
        )
    if files:
        lines.append(f"Keras reads {some(files)} at load, which the ID covers by name alone.")
    return lines


def _objects(config: Config) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object, with the path of the layer that holds it."""
    pending = [(config.model, "model", ""), (config.training, "compile", "")]
    while pending:
        value, where, prefix = pending.pop()
        layers: list[dict[str, Any]] = []
        if classes.is_object(value):
            yield where, value
            layers = layers_of(value) or []
        for layer in layers:
            name = settings_of(layer).get("name")
            path = prefix + (name.shown if type(name) is Name else layer["class_name"])
            pending.append((layer, path, path + "/"))
        if layers:
            items = [*settings_of(value).values(), *(v for k, v in value.items() if k != "config")]
        elif type(value) is dict:
            items = list(value.values())
        elif type(value) is list:
            items = value
        else:
            continue
        pending += (
            (i, where, prefix) for i in items if type(i) in (dict, list) and i is not layers
        )


def _custom_names(
    config: Config, objects: Iterable[tuple[str, dict[str, Any]]]
) -> Iterator[tuple[str, str]]:
    """Functions that are given by name, as in HDF5, which the loader's caller supplies."""
    pending: list[tuple[str, Any, tuple[str, ...]]]
    pending = [("compile", config.training, _COMPILED_FUNCTIONS)]
    for where, obj in objects:
        if "compile_config" in obj:
            pending.append((where, obj["compile_config"], _COMPILED_FUNCTIONS))
        if _is_own(obj):
            pending.append((where, settings_of(obj), (*_NAMES_A_FUNCTION, "fn")))
    for where, settings, endings in pending:
        values = [v for k, v in _items(settings) if type(k) is str and k.endswith(endings)]
        while values:
            value = values.pop()
            if type(value) is str and value.lower().replace("_", "") not in _OWN_NAMES:
                yield where, value
            elif type(value) is list:
                values += value
            elif not classes.is_object(value):
                values += (item for _, item in _items(value))


def _items(value: Any) -> Iterable[tuple[Any, Any]]:
    return value.items() if type(value) is dict else ()


def _title(obj: dict[str, Any]) -> str:
    is_function = obj["class_name"] == "function" and type(obj["config"]) is str
    return str(obj["config"] if is_function else obj["class_name"])


def _is_own(obj: dict[str, Any]) -> bool:
    return classes.is_own(obj) or ("module" not in obj and obj["class_name"] in _FURTHER_CLASSES)


def _is_custom(obj: dict[str, Any]) -> bool:
    """Whether loading the object imports or looks up code that we do not know to be Keras's."""
    name, module = obj["class_name"], str(obj.get("module"))
    top, *inner = module.split(".")
    package = next((step for step in inner if step != "src"), "")
    if name == "function":
        if module == "builtins":  # Keras looks such a name up among its own.
            return type(obj["config"]) is not str or obj["config"] not in _BUILTIN_FUNCTIONS
        is_op = module.startswith("tensorflow.python.ops.") or package == "ops"
        if is_op and top in (*classes.PACKAGES, "tensorflow") and _title(obj) in _BUILTIN_FUNCTIONS:
            return False
        return not (top in classes.PACKAGES and package in _FUNCTION_PACKAGES)
    if name == "__typespec__":
        return top != "tensorflow"
    if classes.is_value(obj):
        return name not in _VALUES and name not in RUN_CODE
    if not _is_own(obj):
        return True
    return not (name in _KNOWN or package == "ops" or "module" not in obj)


def _is_pure_call(obj: dict[str, Any]) -> bool:
    """Keras 2 turns each TensorFlow function in a Functional model into a layer."""
    if obj["class_name"] not in ("TFOpLambda", "SlicingOpLambda"):
        return False
    function = str(settings_of(obj).get("function")).removeprefix("compat.v1.")
    if function.endswith(("fixed_unigram_candidate_sampler", "_proto", "parse_tensor")):
        return False  # These can read a file, or make a handle to any resource.
    return function.startswith(tuple(_PURE_PREFIXES)) or function in _PURE_FUNCTIONS


def outside_file(obj: dict[str, Any]) -> str | None:
    name, settings = obj["class_name"], settings_of(obj)
    path = settings.get("filepath" if name == "TFSMLayer" else "vocabulary")
    # Keras 2 finds a SavedModel's layers by class name, whatever module they state.
    if type(path) is str and (name in _KNOWN or classes.is_own(obj)):
        return path
    return next((str(settings[key]) for key in FILE_SETTINGS if settings.get(key)), None)
