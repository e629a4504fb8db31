"""TFLite files in each command: damaged ones, their effects and weights, and among older kinds."""

import io
import shutil
import struct
import tarfile
import zipfile
from array import array

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS, PUBLIC
from tests.kinds.tflite.editing import FILES, Editable, edited, table
from tests.support import RELEASE, cli, kinds
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.support import limits

INT8, DENSE, FC = FILES / "int8.tflite", FILES / "dense.tflite", "FULLY_CONNECTED"
AFFINE = RELEASE / "models/affine"


def read(path):
    return read_model(locate(path))


@pytest.mark.parametrize("name", ["m.TFLITE", "m.lite", "m.h5", "m.bin", "model"])
def test_it_is_told_by_its_content(name, tmp_path):
    path = shutil.copyfile(INT8, tmp_path / name)
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        archive.write(path, name)
    for given in (path, tmp_path / "m.zip"):
        assert tfe.compute_fingerprint(given) == tfe.compute_fingerprint(INT8)


def test_what_keras_would_open_too_gets_no_id(tmp_path):
    (tmp_path / "m.keras").write_bytes(INT8.read_bytes() + (KINDS / "keras3.keras").read_bytes())
    run = cli("show", tmp_path / "m.keras")
    assert run.code == 1 and "a file of another format at once" in run.err


def tar_of(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def inside_a_tar(runs, packed):
    """The first member's name is the head of the flatbuffer that this member holds."""
    root = struct.pack("<I", 512 + struct.unpack_from("<I", runs)[0])
    return tar_of((root.decode() + "TFL3", bytes(8) + runs[8:]), ("approved.tflite", packed))


@pytest.mark.parametrize("name", ["m.tflite", "model"])
@pytest.mark.parametrize("other", ["tar", "keras"])
def test_a_second_format_does_not_hide_a_model_from_a_list(tmp_path, name, other):
    listed, served, runs = tmp_path / "approved", tmp_path / "served", INT8.read_bytes()
    assert cli("approve", DENSE, "--list", listed).code == 0
    served.mkdir()
    shutil.copy(DENSE, served)
    keras = runs + (KINDS / "keras3.keras").read_bytes()
    (served / name).write_bytes(inside_a_tar(runs, DENSE.read_bytes()) if other == "tar" else keras)
    assert cli("scan", served, "--approved", listed).code == 1
    assert kinds(tfe.verify(served / name, approved=listed)) == {name: "unsupported"}


def test_an_archive_whose_first_name_spells_the_identifier(tmp_path):
    (tmp_path / "download").write_bytes(tar_of(("for_TFL3/m.tflite", DENSE.read_bytes())))
    assert tfe.compute_fingerprint(tmp_path / "download") == tfe.compute_fingerprint(DENSE)


@pytest.mark.parametrize("kept", ["bias", "nothing"])
def test_a_lone_nan_counts_if_it_is_a_bias(tmp_path, kept):
    def edit(model):
        bias = model.input(FC, 2)
        bias.update(shape=array("i", [1]), buffer=model.store(struct.pack("<f", float("nan"))))
        if kept == "nothing":
            model.op(FC)["inputs"][2] = -1

    run = cli(
        "verify",
        edited("dense", edit, tmp_path / "m"),
        "--fail-on",
        "nonfinite",
        "--allow-unrecorded",
    )
    assert run.code == ("1 NaN in FULLY_CONNECTED#0/bias" in run.out) == (kept == "bias")


def test_it_says_what_it_holds():
    model = read(INT8)
    summary, names = model.summary(), model.tensor_names()
    assert summary.parameters == 68
    assert [(s.name, s.dtype, s.shape) for s in summary.inputs] == [("x", "float32", (1, 6, 6, 1))]
    assert {names[k]: names[b] for k, b in model.biases().items()} == {
        f"{op}#0/kernel": f"{op}#0/bias" for op in ("CONV_2D", "DEPTHWISE_CONV_2D", FC)
    }
    assert model.quantization(b"0/DEPTHWISE_CONV_2D#0/1").axis == 3
    assert f"SOFTMAX#0: beta 1; input 0 {FC}#0" in list(model.details())
    assert model.notes() == []


def test_a_generated_input_name_gets_a_note(tmp_path):
    def rename(model):
        model.root["signature_defs"][0]["inputs"][0]["name"] = b"keras_tensor_4"

    (note,) = read(edited("dense", rename, tmp_path / "m")).notes()
    assert "made up 'keras_tensor_4'" in note


def test_verify_approve_and_promote(tmp_path):
    pin, approved = tfe.compute_fingerprint(INT8).pin, tmp_path / "approved"
    assert (
        tfe.verify(INT8, allow_unrecorded=True).partial and not tfe.verify(INT8, expect=pin).partial
    )
    assert cli("approve", INT8, "--list", approved).code == 0
    assert cli("promote", INT8, tmp_path / "live/m.tflite", "--approved", approved).code == 0
    assert (tmp_path / "live/m.tflite").read_bytes() == INT8.read_bytes()
    assert cli("promote", DENSE, tmp_path / "live/n.tflite", "--approved", approved).code == 1
    assert cli("scan", tmp_path / "live", "--approved", approved).code == 0
    shutil.copyfile(DENSE, tmp_path / "live/m.tflite")
    assert cli("scan", tmp_path / "live", "--approved", approved).code == 1


@pytest.mark.parametrize(
    ("name", "damage", "kind"),
    [
        ("int8", lambda data: b"", "empty"),
        ("int8", lambda data: b"junk" * 9, "corrupt"),
        ("int8", lambda data: b"<html>Sign in", "web-page"),
        ("int8", lambda data: data[:-8], "truncated"),
        ("int8", lambda data: b"\1" + data[1:], "corrupt"),
        ("outside", lambda data: data[:-1000], "truncated"),
        ("labelled", lambda data: data[:-30], "truncated"),
        ("labelled", lambda data: data.replace(b"cat\n", b"cow\n"), "changed"),
    ],
)
def test_damage_is_named(name, damage, kind, tmp_path):
    path = tmp_path / "m.tflite"
    path.write_bytes(damage((FILES / f"{name}.tflite").read_bytes()))
    assert kinds(tfe.verify(path)) == {"m.tflite": kind}
    assert cli("show", path).code == 1


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda m: m.op(FC).update(inputs=array("i", [99])), "refers to tensor 99, but has 7"),
        (lambda m: m.op(FC).update(opcode_index=5), "operator code 5, but has 1"),
        (lambda m: m.input(FC, 1).update(buffer=99), "refers to buffer 99"),
        (lambda m: m.input(FC, 1).update(shape=array("i", [9999])), "its shape needs 39,996"),
        (lambda m: m.input(FC, 0).update(shape=array("i", [1] * 255)), "past the limit of 254"),
        (lambda m: m.input(FC, 1).update(external_buffer=1), "weights in other files"),
        (lambda m: m.root["signature_defs"][0].update(subgraph_index=1), "refers to subgraph 1"),
        (lambda m: m.root.update(subgraphs=None), "has no subgraph"),
        (lambda m: m.root.update(version=2), "version 2"),
    ],
)
def test_each_index_is_checked(edit, words, tmp_path):
    (problem,) = tfe.verify(edited("dense", edit, tmp_path / "m.tflite")).problems
    assert words in problem.cause


@pytest.mark.parametrize("limit", ["FLATBUFFER_TABLES", "FLATBUFFER_BYTES"])
def test_the_limits_hold(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 10)
    assert kinds(tfe.verify(INT8)) == {"int8.tflite": "limit"}


@pytest.mark.sweep
@pytest.mark.parametrize("path", sorted(PUBLIC.parent.glob("[cf]*/**/*.tflite")), ids=str)
def test_a_public_file_has_an_id_and_fails_its_pin_when_cut_in_half(path, tmp_path):
    pin, whole = tfe.compute_fingerprint(path).pin, path.read_bytes()
    (tmp_path / path.name).write_bytes(whole[: len(whole) // 2])
    assert cli("verify", path, "--expect", pin).code == 0 and list(read(path).details())
    assert cli("verify", tmp_path / path.name, "--expect", pin).code == 1


def test_effects(tmp_path):
    def effects(path):
        return [(effect.kind, effect.op) for effect in read(path).effects()]

    def named(name):
        return lambda model: model.code(model.op("CUSTOM")).update(custom_code=name)

    reader = FILES / "flex_reader.tflite"
    assert effects(FILES / "flex.tflite") == effects(INT8) == []
    assert effects(reader) == [("file-read", "ReadFile")]
    assert effects(edited("flex_reader", named(b"FlexAbs"), tmp_path / "a")) == effects(reader)
    assert effects(edited("flex", named(b"Mine"), tmp_path / "b")) == [("unknown-op", "Mine")]
    newer = edited("dense", lambda m: m.code(m.op(FC)).update(builtin_code=999), tmp_path / "c")
    assert set(effects(newer)) == {("unknown-op", "BUILTIN_999")}
    assert [
        cli("verify", reader, "--deny", kind, "--allow-unrecorded").code
        for kind in ("all", "python")
    ] == [1, 0]


def test_diff_measures_the_dequantized_weights():
    found = tfe.diff(FILES / "convolution.tflite", INT8, fail_on="breaking")
    assert len(found.movements) == 6 and all(0 < m.relative < 0.01 for m in found.movements)
    assert "float32[2, 3, 3, 1] -> int8[2, 3, 3, 1] with 2 scales; moved" in str(found)
    assert "QUANTIZE#0: added" in str(found) and found.passed
    halved = tfe.diff(DENSE, FILES / "float16.tflite")
    assert len(halved.movements) == 4 and all(0 < m.relative < 5e-4 for m in halved.movements)


def with_kernel(path, data, **fields):
    model = Editable("dense")
    model.input(FC, 1).update(shape=array("i", [2, 4]), buffer=model.store(data), **fields)
    return model.write(path)


def test_packed_sparse_and_blockwise_weights_are_measured(tmp_path):
    def level(size=0, segments=(), indexes=()):
        vectors = {
            "array_segments": table("Int32Vector", values=array("i", segments)),
            "array_indices": table("Uint8Vector", values=bytes(indexes)),
        }
        sparse = {"format": 1, "array_segments_type": 1, "array_indices_type": 3, **vectors}
        return table("DimensionMetadata", **({"dense_size": size} if size else sparse))

    plain = with_kernel(tmp_path / "plain", struct.pack("<8f", 0, 0, 1, -2, 6, 4, 0, 0))
    by_row = table("QuantizationParameters", scale=array("f", [1, 2]))
    packed = with_kernel(tmp_path / "int4", b"\0\xe1\x23\0", type=17, quantization=by_row)
    sparsity = table(
        "SparsityParameters",
        traversal_order=array("i", [0, 1, 2]),
        block_map=array("i", [1]),
        dim_metadata=[level(2), level(0, [0, 1, 2], [1, 0]), level(2)],
    )
    sparse = with_kernel(tmp_path / "sparse", struct.pack("<4f", 1, -2, 6, 4), sparsity=sparsity)
    model = Editable("dense")
    scales = model.store(struct.pack("<4e", 9, 1, 2, 9))
    model.graph["tensors"].append(table("Tensor", shape=array("i", [2, 2]), type=1, buffer=scales))
    blocks = table("BlockwiseQuantization", scales=7, zero_points=-1, block_size=2)
    model.input(FC, 1).update(
        shape=array("i", [2, 4]),
        type=17,
        buffer=model.store(b"\0\xe1\x23\0"),
        quantization=table("QuantizationParameters", details_type=2, details=blocks),
    )
    for other in (packed, sparse, model.write(tmp_path / "blockwise")):
        assert [m.relative for m in tfe.diff(plain, other).movements] == [0]

    custom = table("QuantizationParameters", details_type=1, details=table("CustomQuantization"))
    unknown = with_kernel(tmp_path / "custom", bytes(8), type=9, quantization=custom)
    found = tfe.diff(plain, unknown, fail_on="nonfinite")
    assert not found.movements and not found.passed


def test_codes_without_their_scale_are_not_measured_against_floats(tmp_path):
    h5py = pytest.importorskip("h5py")
    for name, dtype, value in (("a", "float32", 0.1), ("b", "int8", 127), ("c", "int8", 100)):
        with h5py.File(tmp_path / f"{name}.weights.h5", "w") as file:
            file.create_dataset("layers/dense/vars/0", data=[value] * 4, dtype=dtype)
            file.create_group("vars")
    a, b, c = sorted(tmp_path.iterdir())
    found = tfe.diff(a, b, max_change=0.5)
    assert "float32[4] -> int8[4]" in str(found) and not found.movements
    assert found.gates[-1].verdict == "undecided" and len(tfe.diff(b, c).movements) == 1


@pytest.mark.parametrize("version", ["keras2_", "keras3."])
def test_weights_against_a_whole_model(version):
    text = str(tfe.diff(KINDS / f"{version}weights.h5", KINDS / f"{version[:-1]}.h5"))
    assert "inputs and outputs: added: the old file holds only weights" in text
    assert "no name here" not in text


@pytest.fixture
def root(tmp_path):
    shutil.copytree(AFFINE, tmp_path / "root/affine")
    shutil.copyfile(KINDS / "keras3.keras", tmp_path / "root/m.keras")
    return tmp_path / "root"


def test_locks_and_lists_of_every_version_cover_it(root, tmp_path):
    old, new, plain = tmp_path / "old", tmp_path / "new", tmp_path / "plain"
    assert cli("scan", root, "--lock", old).code == 0
    old.write_text(old.read_text().replace("lock 3", "lock 2"))
    plain.write_text("".join(f"{result.fingerprint}\n" for result in tfe.scan(root)))
    assert (
        cli("scan", root, "--check", old).code == cli("scan", root, "--approved", plain).code == 0
    )
    shutil.copyfile(INT8, root / "m.tflite")
    assert (
        cli("scan", root, "--check", old).code == cli("scan", root, "--approved", plain).code == 1
    )
    assert cli("scan", root, "--lock", new).code == cli("scan", root, "--check", new).code == 0
    (root / "m.tflite").write_text("junk")
    assert cli("scan", root).code == cli("scan", root, "--check", new).code == 1


def test_in_a_saved_model_it_stays_part_of_the_pin(root, tmp_path):
    model = root / "affine"
    shutil.copyfile(INT8, model / "model.tflite")
    found = tfe.write_fingerprint(model, force=True)
    assert found.id == tfe.compute_fingerprint(AFFINE).id and found.pin != found.id
    assert [result.path for result in tfe.scan(root, all_kinds=True)] == ["affine", "m.keras"]
    assert cli("approve", model, "--list", tmp_path / "list").code == 0
    assert cli("promote", model, tmp_path / "live", "--approved", tmp_path / "list").code == 0
    assert [path.name for path in (tmp_path / "live").rglob("*.tflite")] == ["model.tflite"]


@pytest.fixture
def packed(root, tmp_path):
    """An archive with a Keras file and its conversion, and an earlier lock file."""
    with zipfile.ZipFile(root / "both.zip", "w") as archive:
        archive.write(root / "m.keras", "m.keras")
    assert cli("scan", root, "--all", "--lock", tmp_path / "old").code == 0
    with zipfile.ZipFile(root / "both.zip", "a") as archive:
        archive.write(INT8, "m.tflite")
    return root / "both.zip", tmp_path / "old"


def test_an_archive_stands_for_the_source_and_a_lock_covers_the_conversion(root, packed):
    assert tfe.compute_fingerprint(packed[0]) == tfe.compute_fingerprint(root / "m.keras")
    run = cli("scan", root, "--check", packed[1], "--json")
    assert [(d["path"], d["kind"]) for d in run.json["drift"]] == [("both.zip/m.tflite", "added")]


def test_the_conversion_in_such_an_archive_is_not_promoted(root, packed, tmp_path):
    source = tfe.compute_fingerprint(root / "m.keras")
    tfe.promote(packed[0], tmp_path / "live.zip", approved=[source])
    assert zipfile.ZipFile(tmp_path / "live.zip").namelist() == ["m.keras"]


def test_independent_ops_in_another_order(tmp_path):
    tf = pytest.importorskip("tensorflow")
    from tensorflow.lite.tools import flatbuffer_utils

    kernels = [tf.fill([size, size, 1, 1], float(size)) for size in (2, 3)]

    @tf.function(input_signature=[tf.TensorSpec([1, 4, 4, 1])])
    def towers(x):
        return (
            tf.nn.conv2d(x, kernels[0], 1, "SAME")
            + tf.nn.conv2d(x, kernels[1], 1, "VALID")[:, :1, :1]
        )

    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [towers.get_concrete_function()], towers
    )
    model = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
    flatbuffer_utils.write_model(model, str(tmp_path / "a.tflite"))
    ops = model.subgraphs[0].operators
    ops[0], ops[1] = ops[1], ops[0]
    flatbuffer_utils.write_model(model, str(tmp_path / "b.tflite"))
    run = cli("diff", tmp_path / "a.tflite", tmp_path / "b.tflite")
    assert run.code == 1 and "only the order of independent ops differs" in run.out
    assert "padding" not in run.out and "moved" not in run.out
    ops[0].builtinOptions.fusedActivationFunction = 1
    flatbuffer_utils.write_model(model, str(tmp_path / "c.tflite"))
    assert "only the order" not in cli("diff", tmp_path / "a.tflite", tmp_path / "c.tflite").out


def test_weights_that_are_compiled_for_an_accelerator_are_not_counted(tmp_path):
    def compile_it(model):
        model.code(model.op("CUSTOM")).update(custom_code=b"edgetpu-custom-op")

    path = edited("flex", compile_it, tmp_path / "m.tflite")
    assert "parameters  unknown" in cli("show", path).out
    assert cli("show", path, "--json").json["summary"]["parameters"] is None
