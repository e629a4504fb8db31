"""Every kind of file against every kind of damage. None of it needs TensorFlow."""

import os
import re
import shutil

import pytest

import tf_fingerprint_ext as tfe
from tests.support import INDEX, RELEASE, SHARD, cli, edited_graph, flip, kinds, strip_record
from tf_fingerprint_ext.kinds.saved_model import fingerprint_file

FILES = [
    "saved_model.pb",
    INDEX,
    SHARD,
    "assets/vocab.txt",
    "fingerprint.pb",
    "keras_metadata.pb",
    "assets.extra/warmup",
    "debug/saved_model_debug_info.pb",
]


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


def replace_with(make):
    def damage(path):
        path.unlink()
        make(path)

    return damage


def lfs_pointer(data):
    return b"version https://git-lfs.github.com/spec/v1\noid sha256:%b\nsize %d\n" % (
        b"a" * 64,
        len(data),
    )


# The damage, and the kinds of problem that describe it.
DAMAGE = {
    "deleted": (os.unlink, {"missing", "no-fingerprint"}),
    "emptied": (rewrite(lambda data: b""), {"empty"}),
    "truncated": (rewrite(lambda data: data[: len(data) // 2]), {"truncated"}),
    "extended": (rewrite(lambda data: data + b"\0"), {"changed"}),
    "flipped": (lambda path: flip(path, 3), {"changed"}),
    "zeroed": (rewrite(lambda data: bytes(len(data))), {"changed"}),
    "lfs": (rewrite(lfs_pointer), {"lfs-pointer"}),
    "crlf": (
        rewrite(lambda data: re.sub(b"\n|$", b"\r\n", data, count=1)),
        {"line-ends", "changed"},
    ),
    "fifo": (replace_with(os.mkfifo), {"special"}),
    "device": (replace_with(lambda path: path.symlink_to(os.devnull)), {"special"}),
    "dangling link": (replace_with(lambda path: path.symlink_to("nowhere")), {"missing"}),
    "looping link": (replace_with(lambda path: path.symlink_to(path.name)), {"missing"}),
    "folder": (replace_with(os.mkdir), {"missing"}),
}


@pytest.fixture
def full(tmp_path):
    """The smallest model that has every kind of file."""
    model = shutil.copytree(RELEASE / "models/tiny", tmp_path / "full")
    for name in FILES[5:]:
        (model / name).parent.mkdir(exist_ok=True)
        (model / name).write_bytes(b"\n\x0bhello world")
    tfe.write_fingerprint(model, force=True)
    return model


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", FILES)
def test_damage_is_caught_and_named(full, name, damage):
    apply, expected = DAMAGE[damage]
    apply(full / name)
    found = kinds(tfe.verify(full))
    assert found[name] in expected | ({"corrupt"} if name == "fingerprint.pb" else set())
    run = cli("verify", full)
    assert run.code == 1 and name in run.out
    assert cli("write", full).code == (0 if found[name] == "no-fingerprint" else 1)
    for command in (["show", full], ["scan", full], ["diff", full, full]):
        assert cli(*command).code in (0, 1)


# TensorFlow's fingerprint cannot see bytes after a shard's last tensor, and nothing reads them.
@pytest.mark.parametrize("damage", [damage for damage in DAMAGE if damage != "extended"])
@pytest.mark.parametrize("name", FILES[:3])
def test_tensorflows_own_fingerprint_catches_damage_to_graph_and_checkpoint(model, name, damage):
    DAMAGE[damage][0](strip_record(model) / name)
    assert name in kinds(tfe.verify(model))


@pytest.mark.exhaustive
def test_no_flipped_byte_passes(full):
    for path in (full / name for name in FILES):
        original = path.read_bytes()
        masks = [1 << bit for bit in range(8)] if path.name == "fingerprint.pb" else [None]
        for at in range(0, len(original), 11 if len(original) > 4096 else 1):
            for mask in masks if at < 128 else [None]:
                flip(path, at, mask or 1 << at % 8)
                assert not tfe.verify(full, strict=True).ok, (path.name, at)
                path.write_bytes(original)
    assert tfe.verify(full, strict=True).ok


def test_every_problem_is_reported_at_once(model):
    size = (model / SHARD).stat().st_size
    os.truncate(model / SHARD, 10)
    (model / "assets/vocab.txt").write_bytes(b"cat\r\ndog\r\nbird\r\n")
    (model / "saved_model.pb").unlink()
    report = tfe.verify(model)
    assert not report
    assert kinds(report) == {
        SHARD: "truncated",
        "assets/vocab.txt": "line-ends",
        "saved_model.pb": "missing",
    }
    assert f"10 bytes, expected {size:,}" in str(report.problems)
    assert all(problem.remedy for problem in report.problems)


@pytest.mark.parametrize("prepare", [lambda model: model, strip_record])
def test_a_changed_tensor_is_named(model, prepare):
    flip(prepare(model) / SHARD)
    (problem,) = tfe.verify(model, allow_unrecorded=True).problems
    assert "scores/.ATTRIBUTES/VARIABLE_VALUE" in problem.cause


@pytest.mark.parametrize("name", ["saved_model.pb", "variables", "fingerprint.pb"])
@pytest.mark.parametrize("native", [False, True])
def test_a_part_of_another_model(model, other, name, native):
    if native:
        strip_record(model), strip_record(other)
    if name == "variables":
        shutil.rmtree(model / name)
    (other / name).replace(model / name)
    report = tfe.verify(model)
    assert not report.ok and "fingerprint.pb" in str(report.problems)


def test_a_record_that_lies_about_the_id(model, other):
    mine, theirs = (
        fingerprint_file.decode_record((m / "fingerprint.pb").read_bytes()) for m in (model, other)
    )
    forged = fingerprint_file.Record(theirs.fingerprint, mine.files, mine.tensors, mine.head)
    (model / "fingerprint.pb").write_bytes(fingerprint_file.encode_record(forged))
    assert kinds(tfe.verify(model)) == {"fingerprint.pb": "stale"}
    assert tfe.verify(model, expect=theirs.fingerprint).problems[-1].kind == "unexpected-id"


@pytest.mark.parametrize("name", ["assets/extra.txt", "keras_metadata.pb", "tfhub_module.pb"])
def test_an_added_file_that_loading_would_use(model, name):
    (model / name).write_bytes(b"new")
    assert kinds(tfe.verify(model)) == {name: "added"}


@pytest.mark.parametrize("kept", ["saved_model.pb", "fingerprint.pb", "variables", "assets"])
def test_any_part_of_a_model_is_an_incomplete_model(model, tmp_path, kept):
    (tmp_path / "half").mkdir()
    (model / kept).rename(tmp_path / "half" / kept)
    for command in ("verify", "show", "write"):
        run = cli(command, tmp_path / "half")
        assert run.code == 1 and "incomplete" in run.out + run.err


@pytest.mark.parametrize("name", ["../../secret", "/etc/hostname", "a/../../b", "..\\b", "C:\\b"])
def test_names_that_lead_out_of_the_folder(model, name):
    stated = fingerprint_file.decode_record((model / "fingerprint.pb").read_bytes())
    stated.files[name] = stated.files["saved_model.pb"]
    (model / "fingerprint.pb").write_bytes(fingerprint_file.encode_record(stated))
    assert "leads out" in str(tfe.verify(model).problems[0])
    with edited_graph(model) as meta:
        meta.asset_file_def[0].filename = name.encode()
    with pytest.raises(tfe.FingerprintMismatchError, match="leads out"):
        tfe.write_fingerprint(model, force=True)


def test_a_link_loop_among_the_assets(model):
    (model / "assets/loop").symlink_to(".")
    assert kinds(tfe.verify(model)) == {"assets/loop": "added"}
    assert cli("show", model).code == 1


def test_a_file_that_shrinks_while_it_is_read(model):
    from tf_fingerprint_ext.support.progress import listener

    token = listener.set(lambda done, total: os.truncate(model / "assets/vocab.txt", 1))
    try:
        assert kinds(tfe.verify(model)) == {"assets/vocab.txt": "unstable"}
    finally:
        listener.reset(token)
