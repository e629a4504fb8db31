"""Models that are known only by their bytes, in every command."""

import json
import pickle
import shutil
import tarfile

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import copied
from tests.opaque_files import (
    OPAQUE,
    external_tensor,
    nested,
    onnx_model,
    onnx_node,
    safetensors,
    tfjs_json,
    write_pytorch,
    write_zip,
    written,
)
from tests.support import cli, flip, kinds
from tf_fingerprint_ext.formats.lockfile import decode_lock
from tf_fingerprint_ext.formats.wire import delimited
from tf_fingerprint_ext.scheme.encoding import digest, digest_bytes

LOCK = OPAQUE.with_suffix(".lock")
PINS = decode_lock(LOCK.read_bytes())
FILES = sorted(p.relative_to(OPAQUE).as_posix() for p in OPAQUE.rglob("*") if p.is_file())
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"


@pytest.fixture
def root(tmp_path):
    return shutil.copytree(OPAQUE, tmp_path / "root")


def pin(path):
    return str(tfe.compute_fingerprint(path))


def scanned(root, **options):
    return {result.path: result for result in tfe.scan(root, **options)}


def packed(archive, **members):
    archive.parent.mkdir(exist_ok=True)
    with tarfile.open(archive, "w") as file:
        for name, path in members.items():
            file.add(path, f"{name}{path.suffix}")
    return archive


def test_the_released_models_keep_their_fingerprints():
    assert {path: str(result.fingerprint) for path, result in scanned(OPAQUE).items()} == PINS
    assert {path: pin(OPAQUE / path) for path in PINS} == PINS and len(PINS) == 11


def test_the_format_page_gives_the_fingerprint():
    def content(name):
        data = (OPAQUE / "onnx" / name).read_bytes()
        return digest("content", len(data), digest_bytes("chunk", data))

    files = [(b"", content("model.onnx")), (b"weights.data", content("weights.data"))]
    parts = ("program", "signatures", "objects", "weights", "assets")
    found = digest("id", b"opaque", *(digest(f"opaque {part}", files) for part in parts)).hex()
    assert found == "04af4c0fae55225d5bc6f91839c8a0ebd542cb55fb0cc57f7de1ef43a4b76224"
    assert pin(OPAQUE / "onnx/model.onnx") == f"fp1:{found}"


@pytest.mark.parametrize("name", FILES)
def test_no_file_can_change_or_go_unnoticed(root, name):
    whole = (root / name).read_bytes()
    changed = whole[:-1] + bytes([whole[-1] ^ 1])
    for data in (changed, whole[: len(whole) // 2], b"", b"destroyed", None):
        if data is None:
            (root / name).unlink()
        else:
            (root / name).write_bytes(data)
        assert cli("scan", root, "--check", LOCK).code == 1


@pytest.mark.parametrize("name", [name for name in PINS if not name.startswith("v1/model.ckpt-")])
def test_names_do_not_count(root, name):
    renamed = (root / name).rename((root / name).with_name("renamed.bin"))
    assert pin(renamed) == PINS[name]
    assert PINS[name] in [found.fingerprint for found in tfe.scan(root, all_kinds=True)]


def test_each_way_to_name_a_model(root):
    for number in "01":
        (root / f"v1/model.ckpt-0000{number}-of-00002").rename(root / f"x-0000{number}-of-00002")
    v1 = PINS["v1/model.ckpt-00000-of-00002"]
    assert pin(root / "x") == pin(root / "x-00001-of-00002") == v1
    assert pin(root / "tfjs") == PINS["tfjs/model.json"]
    assert pin(root / "sharded") == PINS["sharded/model.safetensors.index.json"]
    shutil.copytree(root / "orbax", root / "run/10")
    written(root / "run/9/_CHECKPOINT_METADATA", b"{}")
    written(root / "run/10/.DS_Store", b"x")
    assert pin(root / "run") == PINS["orbax"]
    assert pin(shutil.copy(root / "plain.pt", root / "best.pth.tar")) == PINS["plain.pt"]
    assert scanned(root)["best.pth.tar"].fingerprint == PINS["plain.pt"]


def test_bytes_cannot_move_between_files(root):
    first, second = root / "tfjs/group1-shard1of2.bin", root / "tfjs/group1-shard2of2.bin"
    data = first.read_bytes() + second.read_bytes()
    first.write_bytes(data[:8]), second.write_bytes(data[8:])
    assert pin(root / "tfjs") != PINS["tfjs/model.json"]


@pytest.mark.parametrize(
    "numbers",
    [
        pytest.param((7, 5), id="initializer"),
        pytest.param((7, 15, 1), id="sparse values"),
        pytest.param((7, 15, 2), id="sparse indices"),
        pytest.param((7, 1, 5, 5), id="attribute"),
        pytest.param((7, 1, 5, 10), id="attribute list"),
        pytest.param((7, 1, 5, 22, 1), id="sparse attribute"),
        pytest.param((7, 1, 5, 23, 2), id="sparse attribute list"),
        pytest.param((7, 1, 5, 6, 1, 5, 11, 5), id="subgraphs"),
        pytest.param((25, 7, 5, 5), id="function"),
        pytest.param((25, 11, 5), id="default of a function"),
        pytest.param((20, 2, 5), id="training"),
    ],
)
@pytest.mark.parametrize("padding", [0, 70_000])
def test_external_data_is_found_wherever_a_tensor_can_be(tmp_path, numbers, padding):
    tensor = delimited(12, bytes(padding)) + external_tensor("./sub//w", offset=4, length=4)
    model = written(tmp_path / "m.onnx", onnx_model(nested(tensor, *numbers)))
    assert kinds(tfe.verify(model)) == {"sub/w": "missing"}
    data = written(tmp_path / "sub/w", bytes(7))
    assert kinds(tfe.verify(model)) == {"sub/w": "truncated"}
    data.write_bytes(bytes(8))
    before = pin(model)
    flip(data)
    assert pin(model) != before


def test_code_that_was_compiled_for_an_accelerator_is_covered(tmp_path):
    cache = delimited(1, b"ep_cache_context") + delimited(4, b"engine.bin")
    for mode, problems in ((b"\x18\x00", {"engine.bin": "missing"}), (b"\x18\x01", {})):
        node = onnx_node(
            b"EPContext", b"com.microsoft", [cache, delimited(1, b"embed_mode") + mode]
        )
        model = written(tmp_path / "m.onnx", onnx_model(node))
        assert kinds(tfe.verify(model, allow_unrecorded=True)) == problems


@pytest.mark.parametrize("name", ["../w", "/w", "a/../../w", "C:w", "a\\w", "http://h/w", "", "."])
def test_a_name_that_may_leave_the_folder_is_refused(tmp_path, name):
    written(tmp_path / "w", bytes(16))
    mains = {
        "m.onnx": onnx_model(nested(external_tensor(name), 7, 5)),
        "model.json": tfjs_json(name),
        "m.safetensors.index.json": json.dumps({"weight_map": {"w": name}}).encode(),
    }
    for main, data in mains.items():
        assert kinds(tfe.verify(written(tmp_path / "in" / main, data))) == {main: "unsafe-name"}


@pytest.mark.parametrize(
    "name",
    [
        *("plain.safetensors", "plain.pt", "plain.task", "onnx/weights.data", "v1/model.ckpt.meta"),
        *("tfjs/group1-shard1of2.bin", "v1/model.ckpt-00001-of-00002", "tfjs/model.json"),
        *("sharded/model-00002-of-00002.safetensors", "plain.onnx"),
    ],
)
def test_a_short_file_and_a_failed_download_are_named(root, name):
    for data in ((root / name).read_bytes()[:-4], LFS):
        (root / name).write_bytes(data)
        failed = [problem for result in tfe.scan(root) for problem in result.problems]
        assert [problem.file for problem in failed] == [name.rpartition("/")[2]]


def test_files_that_only_share_a_name_are_no_models(tmp_path):
    files = {
        "site.pth": b"import sys; print(sys)\ncommon\nlib\n",
        "empty.pth": b"",
        "train.pt": "Olá (mundo)\n".encode(),
        "cube.png.meta": b"fileFormatVersion: 2\n",
        "blk_1.meta": b"\0\1\2\0\0\2\0",
        "model.json": b'{"learner": {"weightsManifest": 1}}',
        "todo.task": b"Buy milk\n",
        "job.task": "<?xml?><Task>é</Task>".encode("utf-16"),
        "bare.task": "<Task/>".encode("utf-16-le"),
        "page.pt": b"<!DOCTYPE html>\n<html></html>",
        ".no_exist/abc/model.safetensors": b"",
        ".no_exist/abc/onnx/model.onnx": b"",
        ".no_exist/abc/flax_model.msgpack": b"",
        "train-00000-of-00001": bytes(64),
    }
    for name, data in files.items():
        written(tmp_path / name, data)
    run = cli("scan", tmp_path, "--all", "--strict", "--json")
    assert (run.code, run.json["models"], run.json["skipped"]) == (0, [], [])


def test_shards_lead_to_a_tfjs_model_of_any_name(root):
    (root / "tfjs/model.json").rename(root / "tfjs/net.json")
    assert scanned(root)["tfjs/net.json"].fingerprint == PINS["tfjs/model.json"]
    (root / "tfjs/net.json").unlink()
    assert "a TF.js shard without its model.json" in cli("scan", root).out


@pytest.mark.parametrize("weights", ["net.weights.bin", "net.bin", "weights.bin"])
def test_a_scan_reads_tfjs_and_pytorch_under_their_usual_names(tmp_path, weights):
    written(tmp_path / "net.json", tfjs_json(f"./{weights}"))
    written(tmp_path / weights, bytes(16))
    names = ["model.bin", "m.torchscript", "bert_v2.bin", "model_1000.bin", ".no_exist/m.pt"]
    for name in (*names, "000123.bin"):
        write_pytorch(tmp_path / name)
    assert scanned(tmp_path, verify=True).keys() == {"net.json", *names}


@pytest.mark.parametrize(
    "name",
    ["m.gguf", "m.onnx.gz", "flax_model.msgpack", "a-weights_manifest.json", "net.weights.bin"],
)
def test_a_scan_names_the_models_that_it_cannot_read(tmp_path, name):
    written(tmp_path / name, b"x")
    run = cli("scan", tmp_path, "--strict", "--json")
    assert (run.code, [skipped["path"] for skipped in run.json["skipped"]]) == (1, [name])


@pytest.mark.parametrize("other", ["model.safetensors", "onnx/net.dat", "m.gguf"])
@pytest.mark.parametrize("folder", ["sharded", "tfjs", "run"])
def test_a_folder_with_another_model_is_ambiguous(root, folder, other):
    for step in ("1", "2", "3.orbax-checkpoint-tmp-0"):
        shutil.copytree(root / "orbax", root / "run" / step)
    expected = pin(root / folder)
    written(root / folder / other, safetensors(9))
    run = cli("verify", root / folder, "--expect", expected)
    assert run.code == 2 and "holds the models" in run.err and other in run.err


def test_an_archive_stands_for_its_bin_file_in_every_scan(tmp_path):
    write_zip(tmp_path / "m.zip", {"model.bin": safetensors(1), "README.md": "Hello"})
    assert list(scanned(tmp_path)) == list(scanned(tmp_path, all_kinds=True)) == ["m.zip"]


def test_verify_names_the_other_models_of_an_archive(model, tmp_path):
    own = pin(model)
    assert tfe.verify(packed(tmp_path / "one.tar", m=model), expect=own).notes == ()
    archive = packed(tmp_path / "two.tar", m=model, other=OPAQUE / "plain.onnx")
    report = tfe.verify(archive, expect=own)
    assert report.ok and report.notes[0].startswith("other.onnx is another model in the archive")
    assert kinds(tfe.verify(archive, expect=own, strict=True)) == {"other.onnx": "unapproved-model"}
    assert tfe.verify(archive / "m", expect=own, strict=True)


@pytest.mark.parametrize("name", ["sharded", "tfjs"])
def test_promote_keeps_the_other_files_of_a_folder(root, tmp_path, name):
    source, expected = root / name, pin(root / name)
    written(source / "tokenizer/config.json", b"{}")
    done = tfe.promote(packed(tmp_path / "m.tar", m=source), tmp_path / "a", expect=expected)
    assert (tmp_path / "a/tokenizer/config.json").exists()
    written(source / "model.safetensors", safetensors(9))
    done = tfe.promote(source, tmp_path / "b", expect=expected)
    assert (tmp_path / "b/tokenizer/config.json").exists() and pin(tmp_path / "b") == expected
    assert "model.safetensors" in done.notes[-1]
    written(source / "modeling.py", b"")
    with pytest.raises(tfe.FingerprintMismatchError, match=r"modeling\.py is code"):
        tfe.promote(source, tmp_path / "c", expect=expected)


def test_promote_keeps_the_number_of_an_orbax_step(root, tmp_path):
    shutil.copytree(root / "orbax", root / "run/7")
    for source, target in ((root / "run", "a"), (packed(root / "r.tar", run=root / "run"), "b")):
        done = tfe.promote(source, tmp_path / target, expect=PINS["orbax"])
        assert (done.path, done.version) == (str(tmp_path / target / "7"), 7)


def test_external_data_named_pb_is_no_stray_file(tmp_path):
    written(tmp_path / "m.onnx", onnx_model(nested(external_tensor("weights.pb"), 7, 5)))
    written(tmp_path / "weights.pb", bytes(8))
    assert cli("scan", tmp_path, "--strict").code == 0


def test_other_models_keep_their_fingerprints_and_paths(model, tmp_path):
    own = pin(model)
    shutil.copy(OPAQUE / "plain.onnx", model)
    damaged = written(tmp_path / "damaged.onnx", b"x")
    members = {"1": model, "a": damaged, "b": OPAQUE / "tfjs", "c": OPAQUE / "v1"}
    archive = packed(tmp_path / "root/m.tar", **members)
    assert pin(model) == pin(archive) == own
    for every_file in (False, True):
        found = scanned(archive.parent, all_kinds=every_file)
        assert found["m.tar"].fingerprint == own and not found["m.tar/a.onnx"].ok
        assert found["m.tar/1/plain.onnx"].fingerprint == PINS["plain.onnx"]


def test_a_model_inside_an_orbax_checkpoint_is_still_listed(root, model):
    step = root / "run/1"
    shutil.copytree(root / "orbax", step / "pytree")
    written(step / "_CHECKPOINT_METADATA", b"{}")
    assert pin(packed(root / "run.tar", run=root / "run")) == pin(step)
    shutil.move(model, step / "export")
    assert list(scanned(root / "run")) == ["1", "1/export"]


@pytest.mark.parametrize("name", ["onnx", "tfjs", "sharded", "orbax"])
def test_an_archive_stands_for_its_one_model(tmp_path, name):
    (expected,) = [PINS[path] for path in PINS if path.startswith(name)]
    archive = packed(tmp_path / "root/m.tar", m=OPAQUE / name)
    assert pin(archive) == expected
    assert [found.fingerprint for found in tfe.scan(archive.parent)] == [expected]


def test_deny_passes_only_what_it_can_see_into(root):
    def failing(deny):
        return sorted(path for path, found in scanned(root, deny=deny).items() if not found.ok)

    unseen = ["plain.ort", "plain.pt", "plain.task", "v1/model.ckpt.meta"]
    assert failing("python") == failing("network") == unseen
    assert failing("all") == sorted([*unseen, "tfjs/model.json"])
    written(root / "orbax/model_config/_strings.json", b"{}")
    assert "orbax" in failing("python")


def test_deny_finds_code_under_any_name(tmp_path):
    write_pytorch(tmp_path / "weights.dat")
    write_pytorch(tmp_path / "shard.bin")
    write_zip(tmp_path / "downloads.zip", {"m.pt": pickle.dumps(print)})
    files = {
        "text.pth": b"cbuiltins\nprint\n(tR.",
        "scaler.pkl": pickle.dumps(1, 0),
        "forest.sav": pickle.dumps(1),
        "tensors.pt": safetensors(1),
        "m.bin.index.json": b'{"weight_map": {"w": "shard.bin"}}',
        "python.onnx": onnx_model(onnx_node(b"PyOp", b"ai.onnx.contrib")),
    }
    for name, data in files.items():
        written(tmp_path / name, data)
    found = scanned(tmp_path, deny="python")
    assert found.keys() == {*files, "weights.dat", "downloads.zip"}
    assert not any(result.ok for result in found.values())
    assert cli("scan", tmp_path, "--deny", "python").code == 1
    assert cli("scan", tmp_path, "--deny", "python", "--recorded").code == 2
    assert cli("scan", tmp_path, "--deny", "").code == 2


def test_deny_covers_the_other_kinds(tmp_path):
    copied("keras3.keras", tmp_path)
    assert cli("scan", tmp_path, "--deny", "all").code == 0


def test_a_custom_op_is_an_effect_unless_the_model_defines_it(tmp_path):
    call = onnx_node(b"Mine", b"my.ops")
    model = written(tmp_path / "m.onnx", onnx_model(call))
    assert "unknown-op: my.ops.Mine in the ONNX graph" in cli("show", model).out
    assert {g.name: g.verdict for g in tfe.diff(OPAQUE / "plain.onnx", model).gates} == {
        "nonfinite": "undecided",
        "breaking": "undecided",
        "effects": "failed",
    }
    written(
        model, onnx_model(call, delimited(25, delimited(1, b"Mine") + delimited(10, b"my.ops")))
    )
    assert cli("show", model, "--json").json["effects"] == []


def test_nothing_passes_without_evidence(root, model):
    old, new = OPAQUE / "onnx/model.onnx", root / "onnx/model.onnx"
    assert cli("diff", old, new).code == 0
    flip(root / "onnx/weights.data")
    assert "weights.data: content changed" in cli("diff", old, new).out
    assert cli("diff", old, new, "--allow", "weights").code == 1
    for pair in ((old, new), (model, new), (old, model), (model / "fingerprint.pb", new)):
        gates = tfe.diff(*pair, fail_on="pin", max_change=1).gates
        assert [gate.verdict for gate in gates] == ["undecided"] * 5
        assert cli("diff", *pair, "--format", "markdown").code == 1
    assert cli("verify", new, "--expect", pin(new), "--fail-on", "nonfinite").code == 1
    assert "whose weights are not read" in cli("origin", new, model).err
    assert len(tfe.origin(model, model, OPAQUE).skipped) == 11


@pytest.mark.parametrize("name", PINS)
@pytest.mark.parametrize("target", ["served/", "served.tar"])
def test_approve_and_promote(tmp_path, name, target):
    approved = tmp_path / "approved.txt"
    assert cli("approve", OPAQUE / name, "--list", approved, "--by", "Ada").code == 0
    done = tfe.promote(OPAQUE / name, f"{tmp_path}/{target}", approved=approved)
    assert done.copied and pin(done.path) == PINS[name]
    assert [found.ok for found in tfe.scan(tmp_path / target, approved=approved)] == [True]
    assert not tfe.promote(OPAQUE / name, f"{tmp_path}/{target}", approved=approved).copied


def test_promote_keeps_the_suffix(tmp_path):
    with pytest.raises(tfe.FingerprintError, match=r"ends in \.ort"):
        tfe.promote(OPAQUE / "plain.ort", tmp_path / "m.onnx", expect=PINS["plain.ort"])


@pytest.mark.parametrize("where", ["extra", "debug/old"])
def test_promote_leaves_out_an_unapproved_model(other, tmp_path, where):
    shutil.copytree(OPAQUE, other / where, dirs_exist_ok=True)
    tfe.promote(other, tmp_path / "served", expect=pin(other))
    assert [name for name in FILES if (tmp_path / "served" / where / name).exists()] == []


def test_a_bucket(s3, tmp_path):
    for name in ("onnx/model.onnx", "tfjs/model.json", "orbax"):
        done = tfe.promote(OPAQUE / name, f"{s3.url}/{name.partition('/')[0]}/", expect=PINS[name])
        assert pin(done.path) == PINS[name]
    assert [found.ok for found in tfe.scan(s3.url, approved=LOCK)] == [True] * 3
