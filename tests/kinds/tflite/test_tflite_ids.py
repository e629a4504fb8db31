"""What the ID of a TFLite file covers, and what it leaves out."""

import struct
import subprocess
import sys
import zipfile
from array import array

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.kinds.tflite.editing import FILES, Editable, edited, table
from tests.support import ROOT, cli, environment, python
from tf_fingerprint_ext.formats import tflite_schema
from tf_fingerprint_ext.scheme.encoding import digest

IDS = dict(line.split("\t") for line in (FILES / "ids.tsv").read_text().splitlines())
FC, CONV, DEPTHWISE = "FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D"


def id_of(path):
    return tfe.compute_fingerprint(path).id


def bits(number):
    return struct.unpack("<I", struct.pack("<f", number))[0]


def put(items, index, value):
    items[index] = value


def become(model, name, code):
    model.code(model.op(name)).update(builtin_code=code, deprecated_builtin_code=code, version=1)


def replace_in(data, old, new):
    assert old in data
    data[:] = data.replace(old, new)


def scales(tensor):
    return tensor["quantization"]["scale"]


def metadata(model, name, content=b"\1"):
    model.root["metadata"].append(table("Metadata", name=name, buffer=model.store(content)))


def swap_branches(model):
    options = model.options("IF")
    options.update(zip(options, reversed(list(options.values())), strict=True))


def reorder_constants(model):
    op, tensors = model.op(FC), model.graph["tensors"]
    _, kernel, bias = op["inputs"]
    tensors[kernel], tensors[bias] = tensors[bias], tensors[kernel]
    op["inputs"][1:] = array("i", [bias, kernel])


def move_buffer(model):
    kernel = model.input(FC, 1)
    old, kernel["buffer"] = kernel["buffer"], model.store(model.data(kernel))
    model.root["buffers"][old]["data"] = None


def first_constant(model, dtype):
    tensors = (t for graph in model.root["subgraphs"] for t in graph["tensors"])
    return next(model.data(t) for t in tensors if t["type"] == dtype and model.data(t))


@pytest.mark.parametrize("name", IDS)
def test_a_released_id_holds(name):
    report = tfe.verify(FILES / name, expect=IDS[name], strict=True, trust=True)
    assert report.ok and (report.fingerprint.kind, report.fingerprint.pin) == ("tflite", IDS[name])


def test_the_schema_is_frozen():
    texts = [tflite_schema.TABLES, tflite_schema.UNIONS, " ".join(tflite_schema.OPERATORS)]
    words = [text.encode().split() for text in texts]
    assert digest("test", words, tflite_schema.TENSOR_TYPES).hex()[:16] == "7ae65561b4092c83"


def test_an_id_needs_no_runtime():
    code = "import sys, tf_fingerprint_ext as t; print(t.compute_fingerprint(sys.argv[1]))\n"
    code += "print({'tensorflow', 'ai_edge_litert', 'flatbuffers', 'numpy'} & set(sys.modules))"
    assert python(code, FILES / "flex.tflite").split() == [IDS["flex.tflite"], "set()"]


def test_a_check_without_flex_ops_needs_no_descriptors_of_protobuf():
    code = "import sys, tf_fingerprint_ext as t; t.verify(sys.argv[1])\n"
    code += "print('google.protobuf.descriptor_pool' in sys.modules)"
    assert python(code, FILES / "convolution.tflite") == "False\n"


SAME = {
    "layout": ("int8", lambda m: None),
    "description": ("int8", lambda m: m.root.update(description=b"mine")),
    "converter's metadata": ("int8", lambda m: metadata(m, b"min_runtime_version", b"9.9")),
    "tensor name": ("int8", lambda m: m.input(CONV, 1).update(name=b"other")),
    "subgraph name": ("branch", lambda m: m.root["subgraphs"][1].update(name=b"other")),
    "order of constants": ("dense", reorder_constants),
    "buffer index": ("int8", move_buffer),
}


@pytest.mark.parametrize("case", SAME)
def test_what_no_runtime_reads_does_not_count(case, tmp_path):
    name, edit = SAME[case]
    assert id_of(edited(name, edit, tmp_path / "m", tail=bytes(7))) == IDS[f"{name}.tflite"]


@pytest.mark.parametrize(
    ("name", "field", "value"), [("table", "table_id", -77), ("variable", "shared_name", b"v_9")]
)
def test_resources_are_numbered_by_first_use(name, field, value, tmp_path):
    model = Editable(name)
    ops = [op for graph in model.root["subgraphs"] for op in graph["operators"]]
    first, *others = [o for op in ops if field in (o := op["builtin_options"] or {})]
    first[field] = value
    assert id_of(model.write(tmp_path / "apart")) != IDS[f"{name}.tflite"]
    for options in others:
        options[field] = value
    assert id_of(model.write(tmp_path / "renamed")) == IDS[f"{name}.tflite"]


def test_the_order_of_constants_counts_where_metadata_may_refer_to_it(tmp_path):
    model = Editable("dense")
    metadata(model, b"OfflineMemoryAllocation")
    before = id_of(model.write(tmp_path / "a"))
    reorder_constants(model)
    assert id_of(model.write(tmp_path / "b")) != before


def test_a_flex_node_counts_without_its_debug_info():
    first, second = FILES / "flex.tflite", FILES / "flex_again.tflite"
    assert first.read_bytes() != second.read_bytes() and id_of(first) == id_of(second)


ACTIVATION = "fused_activation_function"
# The model, the edit, and what `diff` must say. Each gives other outputs.
BEHAVING = [
    ("dense", lambda m: put(m.options(FC), ACTIVATION, 0), f"#0: {ACTIVATION} RELU -> NONE"),
    ("dense", lambda m: put(m.options(FC), ACTIVATION, 3), f"#0: {ACTIVATION} RELU -> RELU6"),
    ("dense", lambda m: put(m.op(FC)["inputs"], 2, -1), "input 2 weights -> nothing"),
    ("dense", lambda m: put(m.data(m.input(FC, 1)), 3, 0), "#0/kernel: values changed"),
    ("dense", lambda m: put(m.data(m.input(FC, 2)), 3, 0x42), "#0/bias: values changed"),
    ("dense", lambda m: put(m.graph["outputs"], 0, m.op(FC)["outputs"][0]), "output 0: type"),
    ("float16", lambda m: put(first_constant(m, 1), 1, 0x50), "values changed, float16"),
    ("dynamic", lambda m: put(scales(m.input(FC, 1)), 0, 1), "values and quantization changed"),
    ("dynamic", lambda m: put(m.data(m.input(FC, 1)), 0, 1), "int8[32, 32] with 32 scales; moved"),
    ("convolution", lambda m: put(m.options("SOFTMAX"), "beta", bits(0.01)), "beta 1 -> 0.01"),
    ("convolution", lambda m: put(m.options(CONV), ACTIVATION, 1), f"CONV_2D#0: {ACTIVATION}"),
    ("convolution", lambda m: put(m.options(DEPTHWISE), ACTIVATION, 2), "NONE -> RELU_N1_TO_1"),
    ("convolution", lambda m: become(m, "SOFTMAX", 14), "LOGISTIC#0: added"),
    ("int8", lambda m: put(scales(m.input(DEPTHWISE, 1)), 0, 1e-4), "quantization changed"),
    (
        "int8",
        lambda m: put(m.input(CONV, 0)["quantization"]["zero_point"], 0, -100),
        ", zero point -100)",
    ),
    ("int8", lambda m: put(scales(m.input(CONV, 0)), 0, 0.001), "of QUANTIZE#0: quantization"),
    ("branch", swap_branches, "IF#0: then_subgraph_index"),
    ("branch", lambda m: become(m, "SIN", 108), "/COS#0: added"),
    ("branch", lambda m: become(m, "GREATER", 58), "LESS#0: added"),
    ("loop", lambda m: become(m, "ABS", 92), "/ABS#0: removed"),
    ("variable", lambda m: put(first_constant(m, 0), 3, 0x41), "values changed"),
    ("table", lambda m: replace_in(first_constant(m, 5), b"ab", b"ba"), "input 1 string[2]"),
    ("table", lambda m: put(first_constant(m, 4), 0, 9), "HASHTABLE_FIND#0: input 2 -1 -> -247"),
]
# These matter to some runtime or caller, although the Python interpreter may run them alike.
DECLARING = [
    ("dense", lambda m: m.input(FC, 0).update(name=b"y"), "-> 'y' (breaks callers)"),
    ("dense", lambda m: m.root["signature_defs"][0].update(signature_key=b"k"), "'k': added"),
    ("dense", lambda m: m.code(m.op(FC)).update(version=9), f"kernel of {FC}: version 1 -> 9"),
    ("dense", lambda m: metadata(m, b"OfflineMemoryAllocation"), "Allocation': added"),
    ("dense", lambda m: m.graph.update(name=b"VALIDATION:x"), "name (none) -> 'VALIDATION:x'"),
    ("dense", lambda m: m.store(b"spare"), "objects"),
    ("dense", lambda m: m.root["buffers"][0].update(data=bytearray(4)), "file: added"),
    ("flex", lambda m: replace_in(m.op("CUSTOM")["custom_options"], b"0\1", b"0\2"), "T (type: 1)"),
]


@pytest.mark.parametrize(("name", "edit", "words"), BEHAVING + DECLARING)
def test_a_change_gives_another_id_and_is_named(name, edit, words, tmp_path):
    found = tfe.diff(FILES / f"{name}.tflite", edited(name, edit, tmp_path / "m.tflite"))
    assert found.old.id != found.new.id and words in str(found)


def behaviour(path):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    plain = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = litert.Interpreter(str(path), experimental_op_resolver_type=plain)
    interpreter.allocate_tensors()
    (given,), ends = interpreter.get_input_details(), interpreter.get_output_details()
    random, seen = np.random.default_rng(0), []
    for scale in (0.1, 1, -1, 10) * 2:
        numbers = (random.uniform(-0.8, 1, given["shape"]) * scale).astype("float32")
        is_text = given["dtype"] is np.bytes_
        interpreter.set_tensor(given["index"], np.array(list("abcd"), "S") if is_text else numbers)
        interpreter.invoke()
        seen += [interpreter.get_tensor(end["index"]).tobytes() for end in ends]
    inner = interpreter._interpreter  # `get_tensor_details` skips a name that is not UTF-8.
    scaling = [inner.TensorQuantizationParameters(i, 0) for i in range(inner.NumTensors(0))]
    return seen, repr(scaling), repr([given, ends, interpreter.get_signature_list()])


@pytest.mark.parametrize(("name", "edit", "words"), BEHAVING)
def test_the_pairs_that_claim_to_differ_do(name, edit, words, tmp_path):
    original = behaviour(FILES / f"{name}.tflite")[0]
    assert behaviour(Editable(name).write(tmp_path / "same"))[0] == original
    assert behaviour(edited(name, edit, tmp_path / "other"))[0] != original


@pytest.mark.sweep
@pytest.mark.parametrize("mask", [0x01, 0x04, 0xFF])
def test_a_flip_that_keeps_the_id_keeps_the_behaviour(mask, tmp_path):
    whole, path, kept = (FILES / "int8.tflite").read_bytes(), tmp_path / "m.tflite", 0
    original = behaviour(FILES / "int8.tflite")
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ mask]) + whole[at + 1 :])
        if tfe.verify(path, expect=IDS["int8.tflite"]).ok:
            kept += 1
            assert behaviour(path) == original, at
    print(f"{kept} of {len(whole)} flips kept the ID")
    assert 0 < kept < len(whole) / 2


@pytest.mark.sweep
def test_conversions_keep_their_ids_in_another_process_and_after_other_models(tmp_path):
    pytest.importorskip("tensorflow")
    found = []
    for flags in ([], ["--after-others"]):
        command = [sys.executable, "-m", "tests.kinds.tflite.conversions", tmp_path, *flags]
        subprocess.run(command, cwd=ROOT, env=environment(), check=True, capture_output=True)
        found.append({path.name: id_of(path) for path in tmp_path.glob("*.tflite")})
    assert found[0] == found[1] and len(set(found[0].values())) == 14


@pytest.mark.parametrize(
    ("edit", "tail", "words"),
    [
        (lambda m: m.options(FC).update(newer=1), b"", "fields of FullyConnectedOptions that"),
        (lambda m: m.op(FC).update(builtin_options_type=200), b"", "fields of Operator that"),
        (lambda m: None, b"\0\0code", "accelerator code"),
        (lambda m: m.code(m.op(FC)).update(custom_code=b"DISPATCH_OP"), b"", "accelerator code"),
        (lambda m: m.input(FC, 1).update(name=b"PK\5\6" + bytes(18)), b"", "bytes of its own"),
    ],
)
def test_a_file_with_more_than_we_can_read_has_an_id_over_all_bytes(edit, tail, words, tmp_path):
    path = edited("dense", edit, tmp_path / "m.tflite", tail)
    before, shown = id_of(path), cli("show", path)
    assert words in shown.out + shown.err
    path.write_bytes(path.read_bytes().replace(b"MLIR Converted", b"MLIR converted"))
    assert id_of(path) != before


def test_the_zip_of_labels_holds_the_assets(tmp_path):
    def labelled(name, text, year):
        path = Editable("int8").write(tmp_path / name)
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(zipfile.ZipInfo("labels.txt", (year, 1, 1, 0, 0, 0)), text)
        return path

    assert id_of(labelled("later", "cat\ndog\n", 2030)) == IDS["labelled.tflite"]
    found = tfe.diff(FILES / "labelled.tflite", labelled("swapped", "dog\ncat\n", 2020))
    assert (found.changed, found.lines[0].moved) == (("assets",), 2)


def test_bytes_past_the_flatbuffer_count(tmp_path):
    data = bytearray((FILES / "outside.tflite").read_bytes())
    data[-1000] ^= 1
    (tmp_path / "m").write_bytes(data)
    assert tfe.diff(FILES / "outside.tflite", tmp_path / "m").changed == ("weights",)

    def large_options(model):
        model.op(FC).update(large_custom_options_offset=2**14, large_custom_options_size=2)

    head = edited("dense", large_options, tmp_path / "m").read_bytes().ljust(2**14, b"\0")
    (tmp_path / "a").write_bytes(head + b"ab"), (tmp_path / "b").write_bytes(head + b"ba")
    assert f"{FC}#0: options (2 bytes" in str(tfe.diff(tmp_path / "a", tmp_path / "b"))


def test_an_axis_or_a_shape_is_no_weight(tmp_path):
    def reshape(model):
        model.data(model.input("RESHAPE", 1))[:4] = array("i", [7]).tobytes()

    found = tfe.diff(FILES / "int8.tflite", edited("int8", reshape, tmp_path / "m"))
    assert found.changed == ("program",) and "-> [7, 18]" in str(found)
