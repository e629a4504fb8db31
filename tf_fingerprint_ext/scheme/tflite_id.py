"""The five parts and the ID of a TFLite file. docs/format-tflite.md defines them.

Every field counts as it stands, except for these:

    Model.description           The converter's remark on itself.
    IGNORED_METADATA            The converter's version and settings, which decide no result.
    Tensor.name                 Ops go by index. Callers see the names of inputs and outputs: kept.
    SubGraph.name               Ops go by index. Kept where a runtime looks a subgraph up by name.
    A constant's index          The converter sorts them by name. Numbered by first use.
    A buffer's index or offset  Only its bytes are read.
    HashtableOptions.table_id   A hash of a name with a counter in it. Numbered by first use.
    VarHandleOptions' name      It has its layer's counter in it. Numbered by first use.
    A Flex node's debug info    It names the Python scopes, and only error messages show it.
    Its attributes' order       They are a map, which protobuf writes in any order.
"""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tf_fingerprint_ext.fingerprint import TFLITE, Fingerprint
from tf_fingerprint_ext.formats import tflite_file
from tf_fingerprint_ext.formats.flatbuffer import Extent, FlatTable, little_endian
from tf_fingerprint_ext.formats.tflite_file import TfliteFile
from tf_fingerprint_ext.scheme.digests import FileDigest, TensorDigest, assets_digest, model_id
from tf_fingerprint_ext.scheme.encoding import Value, digest
from tf_fingerprint_ext.scheme.weights import tensor_digest, weights_digest

IGNORED_METADATA = (b"CONVERSION_METADATA", b"min_runtime_version")
# Any other metadata may refer to tensors by index, as OfflineMemoryAllocation does.
INDEXLESS_METADATA = (
    *IGNORED_METADATA,
    b"TFLITE_METADATA",
    b"buffer_location",
    b"keep_stablehlo_constant",
    b"reduced_precision_support",
)
VALIDATION = b"VALIDATION:"  # Delegates leave a subgraph alone if its name begins so.
DISPATCH = b"DISPATCH_OP"  # Its options hold a position in the file, which may be any.
UNPACKING_OPS = ("DENSIFY", "DEQUANTIZE")  # A weight is named for the op behind these.
FLOAT_TYPES = (0, 1, 8, 10, 11, 18, 21, 22)  # Of TensorType.

TensorAt = tuple[int, int]  # The index of a subgraph, and of a tensor in it.


class Surroundings(NamedTuple):
    """What a file holds beside its flatbuffer."""

    assets: Mapping[str, FileDigest]
    compressed: list[bytes]  # The assets that the Task library would refuse.
    all_bytes: bytes  # The file's digest, if its ID has to cover every byte.


def needs_all_bytes(file: TfliteFile) -> bool:
    """Whether a runtime may read more in the flatbuffer than we can see."""
    first = file.contents(0) if file.root["buffers"] else None
    codes = (code["custom_code"] or b"" for code in file.root["operator_codes"] or ())
    dispatches = any(code.startswith(DISPATCH) for code in codes)
    return bool(file.unknown or (first and first.size) or dispatches)


def is_weight(file: TfliteFile, tensor: FlatTable) -> bool:
    """Other constants, such as axes, shapes and vocabularies, are part of the program."""
    data, quantization = file.data(tensor), tensor["quantization"]
    if not (data and data.size and tflite_file.element_type(tensor)[1]):
        return False
    if tensor["sparsity"] is None and data.size != tflite_file.dense_bytes(tensor):
        return False
    is_quantized = quantization and (quantization["scale"] or quantization["details_type"])
    return tensor["type"] in FLOAT_TYPES or bool(is_quantized)


def labelled_ops(file: TfliteFile, graph: FlatTable) -> Iterator[tuple[str, FlatTable]]:
    """Each op as its type and its rank among the ops of that type, such as CONV_2D#3."""
    seen: Counter[str] = Counter()
    for op in graph["operators"] or ():
        name = file.builtin(op)
        yield f"{name}#{seen[name]}", op
        seen[name] += 1


def operands(file: TfliteFile, graph: FlatTable) -> Iterator[tuple[str, FlatTable, list[int]]]:
    """Each op with its label and its inputs, which are followed back through `UNPACKING_OPS`."""
    packed: dict[int, int] = {}
    for label, op in labelled_ops(file, graph):
        inputs = [packed.get(index, index) for index in op["inputs"] or ()]
        if file.builtin(op) in UNPACKING_OPS and inputs and op["outputs"]:
            packed[op["outputs"][0]] = inputs[0]
        else:
            yield label, op, inputs


def weight_keys(file: TfliteFile) -> dict[TensorAt, bytes]:
    """A key says where a weight is first used, so it is the same at every precision."""
    keys = {}
    for number, graph in enumerate(file.subgraphs):
        uses: dict[int, str] = {}
        for label, _, inputs in operands(file, graph):
            for position, index in enumerate(inputs):
                uses.setdefault(index, f"{label}/{position}")
        for index, tensor in enumerate(graph["tensors"] or ()):
            if is_weight(file, tensor):
                keys[number, index] = f"{number}/{uses.get(index, index)}".encode()
    return keys


def constant_places(file: TfliteFile) -> list[dict[int, int]]:
    """For each subgraph, the new indexes of the constants that only ops' inputs refer to.

    They trade places among themselves, so the indexes that callers use stay as they are.
    """
    tensors = (tensor for graph in file.subgraphs for tensor in graph["tensors"] or ())
    if (
        any(entry["name"] not in INDEXLESS_METADATA for entry in file.root["metadata"] or ())
        or any(file.builtin(op) == "CUSTOM" and not file.is_flex(op) for op in file.operators())
        or any(t["quantization"] and t["quantization"]["details_type"] for t in tensors)
    ):
        return [{} for _ in file.subgraphs]
    named = {
        (signature["subgraph_index"], end["tensor_index"])
        for signature in file.root["signature_defs"] or ()
        for end in (*(signature["inputs"] or ()), *(signature["outputs"] or ()))
    }
    places = []
    for number, graph in enumerate(file.subgraphs):
        ops = graph["operators"] or ()
        fixed = {-1, *(graph["inputs"] or ()), *(graph["outputs"] or ())}
        fixed.update(
            i for op in ops for role in ("outputs", "intermediates") for i in op[role] or ()
        )
        used = dict.fromkeys(i for op in ops for i in op["inputs"] or () if i not in fixed)
        free = [i for i in used if file.data(graph["tensors"][i]) and (number, i) not in named]
        places.append(dict(zip(free, sorted(free), strict=True)))
    return places


class TfliteForm:
    """The values that stand for a file's tables in its ID. `diff` compares the same ones."""

    def __init__(self, file: TfliteFile, digests: Mapping[Extent, bytes]) -> None:
        self.file, self.digests, self.keys = file, digests, weight_keys(file)
        self._places = constant_places(file)
        ops = list(file.operators())
        nodes = (file.flex_node(op) for op in ops if file.is_flex(op))
        self._calls_by_name = any(node is None or node.calls for node in nodes)
        self.numbers: dict[int | bytes, int] = {}
        variables = sum(file.builtin(op) == "VAR_HANDLE" for op in ops)
        for options in filter(None, (op["builtin_options"] for op in ops)):
            name = options.get("table_id", options.get("shared_name"))
            # Variables take the IDs from 0 up, in the same map as tables. C ends a name at a NUL.
            if isinstance(name, int):
                is_arbitrary = not 0 <= name < variables
            else:
                is_arbitrary = bool(name) and b"\0" not in name
            if is_arbitrary:
                self.numbers.setdefault(name, len(self.numbers))

    def value(self, field: object) -> Value:
        if isinstance(field, int):
            return field
        if field is None:
            return []
        if isinstance(field, FlatTable):
            return [self.table(field)]
        if isinstance(field, Extent):
            return [self.digests[field]]
        if isinstance(field, array):
            return [little_endian(field).tobytes()]
        if isinstance(field, list):
            return [[self.table(item) for item in field]]
        assert isinstance(field, bytes)
        return [field]

    def table(self, table: FlatTable, **replaced: Value) -> list[Value]:
        return [replaced[k] if k in replaced else self.value(v) for k, v in table.items()]

    def buffer(self, index: int, key: bytes | None = None) -> Value:
        """A weight's key stands for its bytes."""
        buffer = self.file.root["buffers"][index]
        contents = [self.value(buffer["data"]), self.value(tflite_file.outside(buffer))]
        if key:
            contents[0 if buffer["data"] else 1] = key
        return [*contents, min(buffer["offset"], 2), buffer["size"]]

    def tensor(self, at: TensorAt) -> list[Value]:
        tensor, key = self.file.subgraphs[at[0]]["tensors"][at[1]], self.keys.get(at)
        stored = self.buffer(tensor["buffer"], key) if tensor["buffer"] else []
        if stored == [[], [], 0, 0]:
            stored = []
        in_weights: dict[str, Value] = {"quantization": [], "sparsity": []} if key else {}
        return self.table(tensor, name=[], buffer=stored, **in_weights)

    def weight(self, tensor: FlatTable) -> TensorDigest:
        """A plain one has the digest that it has in every other kind of model."""
        data = self.file.data(tensor)
        assert data is not None
        (dtype, bits), values = tflite_file.element_type(tensor), self.digests[data]
        quantization, sparsity = tensor["quantization"], tensor["sparsity"]
        if bits < 8 or sparsity or (quantization and any(quantization.values())):
            values = digest("tflite weight", values, self.value(quantization), self.value(sparsity))
        return tensor_digest(dtype, tflite_file.shape_of(tensor), values)

    def options(self, options: FlatTable | None) -> dict[str, Value]:
        fields: Mapping[str, Any] = options or {}
        values = {name: self.value(field) for name, field in fields.items()}
        for name in ("table_id", "shared_name"):
            if fields.get(name) in self.numbers:
                values[name] = [self.numbers[fields[name]]]
        return values

    def operator(self, op: FlatTable, places: Mapping[int, int]) -> list[Value]:
        custom = [self.value(op["custom_options"]), self.value(tflite_file.outside(op))]
        if node := self.file.flex_node(op):
            custom[0 if op["custom_options"] else 1] = [node.label, node.fields]
        options = op["builtin_options"]
        inputs = op["inputs"] and array("i", (places.get(index, index) for index in op["inputs"]))
        return self.table(
            op,
            inputs=self.value(inputs),
            builtin_options=[] if options is None else [list(self.options(options).values())],
            custom_options=custom,
            large_custom_options_offset=min(op["large_custom_options_offset"], 2),
            large_custom_options_size=0,
        )

    def subgraph_name(self, graph: FlatTable) -> Value:
        counts = self._calls_by_name or (graph["name"] or b"").startswith(VALIDATION)
        return self.value(graph["name"]) if counts else []

    def subgraph(self, number: int) -> bytes:
        graph, places = self.file.subgraphs[number], self._places[number]
        order = sorted(range(len(graph["tensors"] or ())), key=lambda i: places.get(i, i))
        tensors = [self.tensor((number, index)) for index in order]
        ops = [self.operator(op, places) for op in graph["operators"] or ()]
        name = self.subgraph_name(graph)
        return digest(
            "tflite subgraph", *self.table(graph, tensors=tensors, operators=ops, name=name)
        )

    def interface(self) -> Value:
        """The inputs and outputs, in their order, of each subgraph that a caller can run."""
        signatures = self.file.root["signature_defs"] or ()
        ends: dict[int, set[int]] = {0: set()}
        for signature in signatures:
            named = [*(signature["inputs"] or ()), *(signature["outputs"] or ())]
            indexes = ends.setdefault(signature["subgraph_index"], set())
            indexes.update(end["tensor_index"] for end in named)
        described: dict[TensorAt, Value] = {}
        graphs: list[Value] = []
        for number in sorted(ends):
            graph = self.file.subgraphs[number]
            sides = [graph["inputs"] or (), graph["outputs"] or ()]
            for index in ends[number].union(*sides):
                tensor = self.table(graph["tensors"][index], buffer=[]) if index >= 0 else []
                described[number, index] = digest("tflite end", *tensor)
            graphs.append([[described[number, index] for index in side] for side in sides])

        def by_name(signature: FlatTable, side: str) -> Value:
            number, named = signature["subgraph_index"], signature[side] or ()
            return [[self.value(e["name"]), described[number, e["tensor_index"]]] for e in named]

        return [
            graphs,
            [
                self.table(s, inputs=by_name(s, "inputs"), outputs=by_name(s, "outputs"))
                for s in signatures
            ],
        ]

    def bindings(self) -> Value:
        """Which tensor each name of a signature stands for. Adding an op can move these."""
        return [
            [end["tensor_index"] for side in ("inputs", "outputs") for end in signature[side] or ()]
            for signature in self.file.root["signature_defs"] or ()
        ]

    def metadata(self) -> list[tuple[bytes, Value]]:
        entries = ((e["name"] or b"", e["buffer"]) for e in self.file.root["metadata"] or ())
        return [(name, self.buffer(i)) for name, i in entries if name not in IGNORED_METADATA]

    def other_buffers(self) -> Value:
        """Those of the old list of metadata, and those with bytes that nothing is seen to use."""
        root, graphs = self.file.root, self.file.subgraphs
        used = {tensor["buffer"] for graph in graphs for tensor in graph["tensors"] or ()}
        used.update(entry["buffer"] for entry in root["metadata"] or ())
        unused = (i for i in range(len(root["buffers"] or ())) if i not in used)
        return [
            [self.buffer(index) for index in root["metadata_buffer"] or ()],
            [[i, self.buffer(i)] for i in unused if (data := self.file.contents(i)) and data.size],
        ]

    def weights(self) -> dict[bytes, TensorDigest]:
        graphs = self.file.subgraphs
        return {key: self.weight(graphs[g]["tensors"][i]) for (g, i), key in self.keys.items()}


def tflite_fingerprint(
    form: TfliteForm, tensors: Mapping[bytes, TensorDigest], around: Surroundings
) -> Fingerprint:
    root = form.file.root
    graphs = [form.subgraph(number) for number in range(len(form.file.subgraphs))]
    codes = form.value(root["operator_codes"])
    external = [
        form.value(root[name] or None) for name in ("external_buffer_groups", "external_buffers")
    ]
    digests = {
        "program": digest("tflite program", codes, graphs, form.bindings(), around.all_bytes),
        "signatures": digest("tflite signatures", form.interface()),
        "objects": digest(
            "tflite objects", form.metadata(), form.other_buffers(), external, around.compressed
        ),
        "weights": weights_digest(tensors),
        "assets": assets_digest(around.assets),
    }
    parts: dict[str, Any] = {part: value.hex() for part, value in digests.items()}
    return Fingerprint(model_id(parts, TFLITE), kind=TFLITE, **parts)
