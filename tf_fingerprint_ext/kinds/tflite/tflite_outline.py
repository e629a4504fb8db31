"""Puts the ops, inputs, outputs and metadata of a TFLite file into words, for `show` and `diff`."""

import re
import struct
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tf_fingerprint_ext.formats import dtypes, tflite_file
from tf_fingerprint_ext.formats.flatbuffer import Extent, FlatTable, little_endian
from tf_fingerprint_ext.formats.tflite_schema import SCHEMA, TENSOR_TYPES
from tf_fingerprint_ext.kinds.tflite.stored_weights import ReadExtent
from tf_fingerprint_ext.models.model import Item
from tf_fingerprint_ext.scheme import tflite_id
from tf_fingerprint_ext.scheme.encoding import Value, digest
from tf_fingerprint_ext.scheme.tflite_id import Surroundings, TfliteForm
from tf_fingerprint_ext.text import count, printable, quoted, shape_text

_WITH_STATE = re.compile("VARIABLE|HASHTABLE|CALL|CUSTOM|RANDOM|MULTINOMIAL|WHILE|^IF$|CASE")
_MOST_SHOWN = 8
_MOST_TEXT = 60
_INTEGER_CODES = {"int32": "i", "int64": "q"}
_TYPES = [dtypes.name(dtype) for dtype, _ in TENSOR_TYPES]
_TYPE_FIELDS = "idx_out_type in_data_type key_dtype out_data_type out_type output_type value_dtype"
_ENUMS: dict[str, Sequence[str]] = {
    "fused_activation_function": ("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"),
    "padding": ("SAME", "VALID"),
    "mode": ("REFLECT", "SYMMETRIC"),
    **dict.fromkeys(("quantized_bias_type", *_TYPE_FIELDS.split()), _TYPES),
}


def scoped(number: int, name: str) -> str:
    return f"subgraph {number}/{name}" if number else name


def outline(form: TfliteForm, around: Surroundings, read: ReadExtent) -> Iterator[Item]:
    yield from _interface(form)
    for number in range(len(form.file.subgraphs)):
        yield from _subgraph(form, number, read)
    for op in {op["opcode_index"]: op for op in form.file.operators()}.values():
        kernel = printable((form.file.custom_name(op) or b"")[:200]) or form.file.builtin(op)
        version = {"version": str(form.file.code(op)["version"])}
        yield Item("program", f"kernel of {kernel}", version, is_minor=True)
    if around.all_bytes:
        yield Item("program", "file", {"all bytes": _short(around.all_bytes)}, is_minor=True)
    for name, content in form.metadata():
        yield Item("objects", f"metadata {quoted(name)}", {"content": _short(content)})
    for name in around.compressed:
        yield Item("objects", f"compression of {quoted(name)}", {})


def _interface(form: TfliteForm) -> Iterator[Item]:
    def end(name: str, tensor: FlatTable, is_required: bool) -> Item:
        settings = {"tensor": quoted(tensor["name"] or b""), **_tensor(form, tensor)}
        return Item("signatures", name, settings, is_required=is_required)

    graphs = form.file.subgraphs
    for side in ("input", "output"):
        for position, index in enumerate(graphs[0][f"{side}s"] or ()):
            if index >= 0:
                yield end(f"{side} {position}", graphs[0]["tensors"][index], side == "input")
    for signature in form.file.root["signature_defs"] or ():
        name = f"signature {quoted(signature['signature_key'] or b'')}"
        tensors, inputs = graphs[signature["subgraph_index"]]["tensors"], signature["inputs"] or ()
        names = ", ".join(sorted(quoted(entry["name"] or b"") for entry in inputs))
        yield Item("signatures", name, {"inputs": f"({names})"})
        for side in ("input", "output"):
            for entry in signature[f"{side}s"] or ():
                where = f"{name}, {side} {quoted(entry['name'] or b'')}"
                yield end(where, tensors[entry["tensor_index"]], is_required=False)


def _subgraph(form: TfliteForm, number: int, read: ReadExtent) -> Iterator[Item]:
    file, graph = form.file, form.file.subgraphs[number]
    tensors, inputs = graph["tensors"], graph["inputs"] or ()
    sources = {-1: "nothing", **{index: f"input {at}" for at, index in enumerate(inputs)}}
    for label, op in tflite_id.labelled_ops(file, graph):
        settings, links = _settings(form, op), {}
        for position, index in enumerate(op["inputs"] or ()):
            data = None if index < 0 else file.data(tensors[index])
            if data and (number, index) not in form.keys:
                settings[f"input {position}"] = _constant(form, tensors[index], data, read)
            else:
                links[f"input {position}"] = sources.get(index, "weights" if data else "state")
        name, group = scoped(number, label), scoped(number, file.builtin(op))
        yield Item("program", name, settings, links, group)
        results: dict[str, str] = {}
        for position, index in enumerate(op["outputs"] or ()):
            if index >= 0:
                sources[index] = f"{label}:{position}" if position else label
                prefix = f"{position}: " if position else ""
                for key, text in _tensor(form, tensors[index]).items():
                    results[prefix + key] = text
        yield Item("program", f"output of {name}", results, {}, f"of {group}", is_minor=True)
    returned = enumerate(graph["outputs"] or ())
    links = {f"output {position}": sources.get(index, "a constant") for position, index in returned}
    settings = {"name": quoted(graph["name"])} if form.subgraph_name(graph) else {}
    yield Item("program", f"subgraph {number}", settings, links)


def unordered_ops(form: TfliteForm) -> Value:
    """Describes each op by all that leads into it, so that the order of the ops drops out."""
    file, described = form.file, []
    for graph in file.subgraphs:
        tensors = graph["tensors"]
        sources = {index: b"input %d" % at for at, index in enumerate(graph["inputs"] or ())}
        free: list[bytes] = []
        in_order: list[bytes] = []
        for op in graph["operators"] or ():
            inputs = [sources.get(i) or _stored(form, tensors, i) for i in op["inputs"] or ()]
            outputs = [_stored(form, tensors, index) for index in op["outputs"] or ()]
            name = file.builtin(op)
            settings = repr((name, file.code(op)["version"], _settings(form, op))).encode()
            whole = digest("unordered op", settings, inputs, outputs)
            sources |= {index: whole + b"%d" % at for at, index in enumerate(op["outputs"] or ())}
            (in_order if _WITH_STATE.search(name) else free).append(whole)
        returned = [sources.get(i) or _stored(form, tensors, i) for i in graph["outputs"] or ()]
        described.append([form.subgraph_name(graph), sorted(free), in_order, returned])
    return described


def _stored(form: TfliteForm, tensors: Sequence[FlatTable], index: int) -> bytes:
    if index < 0:
        return b"nothing"
    data = form.file.data(tensors[index])
    return repr(_tensor(form, tensors[index])).encode() + (form.digests[data] if data else b"")


def _settings(form: TfliteForm, op: FlatTable) -> dict[str, str]:
    file, settings = form.file, {}
    if (custom := file.custom_name(op)) is not None:
        settings["op"] = printable(custom[:200])
    for options in filter(None, (op["builtin_options"], op["builtin_options_2"])):
        canonical = form.options(options)
        for name, kind, _ in SCHEMA.tables[options.type]:
            if canonical[name] != form.value(options[name]):
                settings[name] = f"number {form.numbers[options[name]]}"
            elif options[name] is not None:
                settings[name] = _option(form, name, kind, options[name])
    if node := file.flex_node(op):
        for key, value in node.attributes.items():
            text = " ".join(str(value).split())
            long = f"({_short(value.SerializeToString())})"
            settings[printable(key[:200])] = f"({text})" if len(text) <= _MOST_TEXT else long
    elif (extent := tflite_file.custom_options(op)) and extent.size:
        settings["options"] = _opaque(form, extent)
    return settings


def _option(form: TfliteForm, name: str, kind: str, value: Any) -> str:
    if isinstance(value, Extent):
        return _opaque(form, value)
    if isinstance(value, bytes):
        return quoted(value)
    if isinstance(value, array):
        return _numbers(value)
    if kind == "float32":
        return _float(*struct.unpack("<f", struct.pack("<I", value)))
    names = ("false", "true") if kind == "bool" else _ENUMS.get(name, ())
    return names[value] if 0 <= value < len(names) else str(value)


def _tensor(form: TfliteForm, tensor: FlatTable) -> dict[str, str]:
    dtype = dtypes.name(tflite_file.element_type(tensor)[0])
    settings = {"type": dtype + shape_text(tensor["shape_signature"] or tensor["shape"] or ())}
    table = tensor["quantization"]
    if table and table["scale"]:
        zeros = _numbers(table["zero_point"] or array("q"))
        settings["quantization"] = f"(scale {_numbers(table['scale'])}, zero point {zeros})"
    elif table and any(table.values()):
        settings["quantization"] = f"({_short(form.table(table))})"
    return settings


def _constant(form: TfliteForm, tensor: FlatTable, data: Extent, read: ReadExtent) -> str:
    code = _INTEGER_CODES.get(dtypes.name(tflite_file.element_type(tensor)[0]))
    if code and data.size == tflite_file.dense_bytes(tensor) <= 8 * _MOST_SHOWN:
        return _numbers(little_endian(array(code, b"".join(read(data)))))
    return f"{_tensor(form, tensor)['type']} {_opaque(form, data)}"


def _numbers(values: "array[Any]") -> str:
    if len(values) > _MOST_SHOWN:
        return f"[{len(values):,} numbers, {_short(little_endian(values).tobytes())}]"
    show: Callable[[Any], str] = _float if values.typecode == "f" else str
    return show(values[0]) if len(values) == 1 else f"[{', '.join(map(show, values))}]"


def _float(value: float) -> str:
    """Nine digits tell any two float32 values apart, and six usually do."""
    short = f"{value:.6g}"
    return short if array("f", [float(short)])[0] == value else f"{value:.9g}"


def _opaque(form: TfliteForm, extent: Extent) -> str:
    return f"({count(extent.size, 'byte')}, {_short(form.digests[extent])})"


def _short(value: Value) -> str:
    return "digest " + digest("shown", value).hex()[:12]
