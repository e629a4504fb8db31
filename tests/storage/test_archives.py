"""An archive stands for the one model in it, and an unsafe one is refused."""

import gc
import gzip
import io
import os
import pickle
import shutil
import stat
import struct
import subprocess
import tarfile
import tempfile
import zipfile
import zlib

import pytest

import tf_fingerprint_ext as tfe
from tests.support import REAL, SHARD, cli, flip, kinds, python
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model

MODES = {".tar": "w", ".tar.gz": "w:gz", ".TGZ": "w:gz", ".tar.xz": "w:xz", ".tar.bz2": "w:bz2"}


@pytest.fixture(autouse=True)
def private(tmp_path, monkeypatch):
    """Where archives are unpacked. Nothing may be left there."""
    folder = tmp_path / "private"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    gc.collect()
    assert list(folder.iterdir()) == []


def files_of(model):
    files = filter(lambda path: path.is_file(), sorted(model.rglob("*")))
    return {path.relative_to(model).as_posix(): path.read_bytes() for path in files}


def member(name, kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


def tar(path, model, *extra, top="m", mode="w:gz"):
    with tarfile.open(path, mode) as archive:
        archive.add(model, top)
        for info in extra:
            archive.addfile(info, io.BytesIO())
    return path


def assert_stands_for(archive, model):
    report = tfe.verify(archive, expect=tfe.read_fingerprint(model).pin, strict=True)
    assert (report.problems, report.notes, report.path) == ((), (), str(archive))


@pytest.mark.parametrize("top", [".", "m", "./export/Servo/1"])
@pytest.mark.parametrize("suffix", MODES)
def test_each_tar_format_at_any_depth(model, tmp_path, suffix, top):
    assert_stands_for(tar(tmp_path / f"a{suffix}", model, top=top, mode=MODES[suffix]), model)


def test_the_content_tells_the_compression(model, tmp_path):
    for name, mode in (("a.tar.gz", "w"), ("a.tar", "w:xz"), ("download", "w:gz"), ("b", "w")):
        assert_stands_for(tar(tmp_path / name, model, top="PKmodel", mode=mode), model)


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_long_names_and_a_global_header_as_git_writes_it(model, tmp_path, form):
    with tarfile.open(
        tmp_path / "a.tar", "w", format=form, pax_headers={"comment": "c"}
    ) as archive:
        archive.add(model, "long/" * 25 + "modèle")
    assert_stands_for(tmp_path / "a.tar", model)


def test_a_file_that_is_both_tar_and_zip_goes_by_its_name(model, other, tmp_path):
    as_tar = tar(tmp_path / "a.tar", model, mode="w").read_bytes()
    (tmp_path / "a.zip").write_bytes(as_tar)
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        for name, data in files_of(other).items():
            archive.writestr(name, data)
    assert_stands_for(tmp_path / "a.zip", other)


def raw(name, kind=tarfile.REGTYPE, data=b"", form=tarfile.USTAR_FORMAT):
    info = member(name, kind)
    info.size = len(data)
    return info.tobuf(form) + data + bytes(-len(data) % 512)


def with_prefix_field(header):
    block = bytearray(header)
    block[345:346], block[148:156] = b"p", b" " * 8
    block[148:155] = b"%06o\0" % sum(block)
    return bytes(block)


PAX = raw("pax", tarfile.XHDTYPE, b"13 path=note\n")
READ_IN_TWO_WAYS = {
    "a file named as a folder": raw("notes/", data=raw("m/model.tflite")),
    "a folder with data": raw("notes", tarfile.DIRTYPE, raw("note")),
    "two pax headers": PAX + PAX + raw("x"),
    "a long name and a pax header": raw("l", tarfile.GNUTYPE_LONGNAME, b"a\0") + PAX + raw("x"),
    "a global name": raw("pax", tarfile.XGLTYPE, b"13 path=note\n") + raw("x"),
    "a prefix in GNU's format": with_prefix_field(raw("x", form=tarfile.GNU_FORMAT)),
}


@pytest.mark.parametrize("case", READ_IN_TWO_WAYS)
def test_what_gnu_tar_would_read_differently_is_refused(model, tmp_path, case):
    sound = b"".join(raw(f"m/{name}", data=data) for name, data in files_of(model).items())
    (tmp_path / "a.tar").write_bytes(sound + READ_IN_TWO_WAYS[case] + bytes(1024))
    assert "would unpack differently" in str(tfe.verify(tmp_path / "a.tar").problems[0])


def with_second_name(first, second):
    info = zipfile.ZipInfo(first)
    field = struct.pack("<BI", 1, zlib.crc32(first.encode())) + second.encode()
    info.extra = struct.pack("<HH", 0x7075, len(field)) + field
    return info


@pytest.mark.parametrize(
    ("extra", "passes"),
    [
        (with_second_name("note", "m/saved_model.pb"), False),
        ("m/saved_model.pb;1", False),
        ("m/saved\1_model.pb", False),
        ("m\\note", False),
        (with_second_name("café", "café"), True),
        ("Icon\r", True),
    ],
)
def test_what_unzip_would_read_differently_is_refused(model, tmp_path, extra, passes):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, data in files_of(model).items():
            archive.writestr(f"m/{name}", data)
        archive.writestr(extra, b"x")
    assert kinds(tfe.verify(tmp_path / "a.zip")) == ({} if passes else {"a.zip": "unsafe-name"})


@pytest.mark.parametrize("hidden", [".git/x", "m/debug/x"])
def test_a_link_to_a_hidden_model_makes_two(model, other, tmp_path, hidden):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(model, "m")
        archive.add(other, hidden)
        archive.addfile(member("latest", tarfile.SYMTYPE, hidden))
    assert "holds the models latest, m" in cli("verify", tmp_path / "a.tar").err


def test_a_zip_from_windows(model, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {**files_of(model), "assets/Thumbs.db": b"x"}.items():
            info = zipfile.ZipInfo("m\\" + name.replace("/", "\\"))
            info.create_system = 0
            archive.writestr(info, data)
    assert_stands_for(tmp_path / "a.zip", model)


def test_archives_from_macos(model, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, data in files_of(model).items():
            archive.writestr(f"m/{name}", data)
            archive.writestr("__MACOSX/m/{}/._{}".format(*os.path.split(f"./{name}")), b"fork")
    assert_stands_for(tmp_path / "a.zip", model)
    forks = map(member, ["._m", "m/._saved_model.pb", "m/assets/._vocab.txt", "m/.DS_Store"])
    assert_stands_for(tar(tmp_path / "a.tgz", model, *forks), model)


@pytest.mark.skipif(not shutil.which("tar"), reason="needs tar")
def test_links_that_stay_inside(model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "top/m")
    (copy / SHARD).rename(tmp_path / "top/blob")
    (copy / SHARD).symlink_to("../../blob")
    os.link(copy / "saved_model.pb", tmp_path / "top/a")
    (tmp_path / "top/latest").symlink_to("m")
    subprocess.run(["tar", "czf", tmp_path / "a.tgz", "-C", tmp_path / "top", "."], check=True)
    assert_stands_for(tmp_path / "a.tgz", model)


def test_every_command_takes_an_archive_and_write_leaves_it_alone(model, other, tmp_path):
    archive = tar(tmp_path / "a.tar.gz", model)
    before = archive.read_bytes()
    assert cli("show", archive).out == cli("show", model).out
    assert cli("show", archive, "--recorded").out == cli("show", model, "--recorded").out
    assert (cli("diff", archive, model).code, cli("diff", archive, other).code) == (0, 1)
    run = cli("write", archive)
    assert run.code == 2 and "Unpack it" in run.err and archive.read_bytes() == before


def test_several_models_are_listed_and_one_can_be_named(model, other, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(model, "base/1")
        archive.add(other, "base/2")
    run = cli("verify", tmp_path / "a.tar")
    assert run.code == 2 and "base/1, base/2" in run.err and f"{tmp_path}/a.tar/base/2" in run.err
    assert_stands_for(tmp_path / "a.tar/base/2", other)
    assert "does not exist" in cli("verify", tmp_path / "a.tar/base/3").err


def test_a_model_inside_a_model_makes_two(model, other, tmp_path):
    shutil.copytree(other, model / "1")
    assert cli("verify", tar(tmp_path / "a.tgz", model)).code == 2


def test_an_archive_with_no_model(model, tmp_path):
    run = cli("verify", tar(tmp_path / "a.tgz", model / "assets", top="words"))
    assert run.code == 2 and "holds no model" in run.err


def test_damage_inside_is_found(model, tmp_path):
    flip(model / SHARD)
    assert kinds(tfe.verify(tar(tmp_path / "a.tgz", model))) == {SHARD: "changed"}


@pytest.mark.parametrize("suffix", [*MODES, ".zip"])
def test_an_archive_cut_anywhere_fails(model, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    if suffix == ".zip":
        shutil.make_archive(tmp_path / "a", "zip", model)
    else:
        tar(path, model, mode=MODES[suffix])
    whole = path.read_bytes()
    size = len(whole.rstrip(b"\0")) if suffix == ".tar" else len(whole)
    for cut in (0, 1, 512, size // 2, size - 1):
        path.write_bytes(whole[:cut])
        run = cli("verify", path)
        assert run.code == 1 and path.name in run.out, cut


@pytest.mark.parametrize(
    "extra",
    [
        [member("../outside")],
        [member("/tmp/outside")],
        [member("m/../../outside")],
        [member("..\\outside")],
        [member("m/saved_model.pb")],
        [member("./m//saved_model.pb")],
        [member("m/saved_model.pb", tarfile.SYMTYPE, "fingerprint.pb")],
        [member("m/assets/a", tarfile.SYMTYPE, "/etc/hostname")],
        [member("m/assets/a", tarfile.SYMTYPE, "../../../outside")],
        [member("m/assets/a", tarfile.LNKTYPE, "../outside")],
        [member("up", tarfile.SYMTYPE, ".."), member("up/outside")],
        [member("a", tarfile.SYMTYPE, "."), member("b", tarfile.SYMTYPE, "a/..")],
        [member("m/pipe", tarfile.FIFOTYPE)],
    ],
    ids=lambda extra: extra[-1].name,
)
def test_unsafe_members_are_refused(model, tmp_path, extra):
    archive, before = tar(tmp_path / "a.tgz", model, *extra), set(tmp_path.rglob("*"))
    assert kinds(tfe.verify(archive))["a.tgz"] in ("unsafe-name", "special")
    assert set(tmp_path.rglob("*")) == before


def test_unsafe_members_of_a_zip_are_refused(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    for name in ("../outside", "C:\\outside", link):
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            archive.writestr(name, "../outside")
        assert kinds(tfe.verify(tmp_path / "a.zip")) == {"a.zip": "unsafe-name"}


def test_a_second_archive_after_the_end_is_refused(model, other, tmp_path):
    both = [tar(tmp_path / "a.tgz", folder).read_bytes() for folder in (model, other)]
    (tmp_path / "a.tgz").write_bytes(b"".join(both))
    assert kinds(tfe.verify(tmp_path / "a.tgz")) == {"a.tgz": "corrupt"}


CAPPED = """
import resource, sys, tf_fingerprint_ext as tfe
resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28))
print(tfe.verify(sys.argv[1]).problems[0].kind)
"""


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_bomb_is_refused_under_a_memory_and_a_disk_cap(tmp_path, private, kind):
    info = member("saved_model.pb", kind)
    info.size = 2**32
    zeros = gzip.compress(bytes(2**24))
    (tmp_path / "a.tgz").write_bytes(gzip.compress(info.tobuf()) + zeros * 256)
    assert python(CAPPED, tmp_path / "a.tgz", TMPDIR=str(private)).strip() == "limit"


def test_a_place_in_an_archive_can_be_pickled(model, tmp_path):
    place = pickle.loads(pickle.dumps(locate(tar(tmp_path / "a.tgz", model))))
    assert read_model(place).fingerprint == tfe.read_fingerprint(model)


def test_the_public_archives(real, tmp_path):
    found = [p for p in (REAL.parent / "files").rglob("*") if p.name.endswith((".zip", ".tar.gz"))]
    for number, archive in enumerate(found):
        shutil.unpack_archive(archive, tmp_path / str(number))
        (graph,) = (tmp_path / str(number)).rglob("saved_model.pb")
        assert tfe.compute_fingerprint(archive) == tfe.compute_fingerprint(graph)
    assert len(found) == 2
