"""`normalize` on stored models. None of this needs TensorFlow."""

import gzip
import os
import tarfile
import zipfile

import pytest

import tf_fingerprint_ext as tfe
from tests.publishing.files import contents, names, released
from tests.support import INDEX, OTHER_ID, RELEASE, SHARD, cli, flip, python, strip_record

MODELS = [*sorted(RELEASE.glob("models/*")), RELEASE / "exports/keras_3_8_unordered"]


@pytest.mark.parametrize("source", MODELS, ids=lambda path: path.name)
def test_it_keeps_the_id_and_a_second_time_changes_nothing(source, tmp_path):
    before = contents(source)
    fingerprint = tfe.normalize(source, tmp_path / "once")
    assert fingerprint.id == tfe.compute_fingerprint(source).id
    assert tfe.verify(tmp_path / "once", expect=fingerprint.pin, strict=True).ok
    tfe.normalize(tmp_path / "once", tmp_path / "twice")
    assert contents(tmp_path / "once") == contents(tmp_path / "twice")
    assert (contents(source), names(tmp_path)) == (before, ["once", "twice"])


def test_the_command_needs_no_tensorflow(model, tmp_path):
    code = (
        "import sys; sys.modules['tensorflow'] = None\n"
        "from tf_fingerprint_ext.cli.main import main\n"
        "sys.exit(main(['normalize', *sys.argv[1:]]))"
    )
    printed = python(code, model, tmp_path / "out")
    assert printed == f"{tfe.read_fingerprint(model).id}  {tmp_path / 'out'}\n"
    again = cli("normalize", model, tmp_path / "out", "--json").json
    assert (again["ok"], again["id"]) == (True, tfe.read_fingerprint(model).id)


def test_parents_and_other_files_stay_and_clutter_goes(model, tmp_path):
    (model / "README.md").write_text("A card.")
    tfe.write_fingerprint(model, parents=[OTHER_ID])
    (model / "assets/.DS_Store").write_text("x")
    assert OTHER_ID in tfe.normalize(model, tmp_path / "out").parents
    assert OTHER_ID in tfe.read_fingerprint(tmp_path / "out").parents
    assert contents(tmp_path / "out").keys() == contents(model).keys() - {"assets/.DS_Store"}


def test_the_bytes_do_not_depend_on_the_old_record(tmp_path):
    sources = [released("keras2_gru", tmp_path / name) for name in "abc"]
    strip_record(sources[1])
    (sources[2] / "fingerprint.pb").unlink()
    for source in sources:
        tfe.normalize(source, f"{source}.out")
    first, *others = (contents(tmp_path / f"{name}.out") for name in "abc")
    assert others == [first, first]


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("file", [SHARD, INDEX])
def test_damage_is_not_blessed(model, tmp_path, file, recorded):
    if not recorded:
        (model / "fingerprint.pb").unlink()
    flip(model / file)
    run = cli("normalize", model, tmp_path / "new/out")
    assert (run.code, names(tmp_path)) == (1, ["model"])
    assert file in run.err and str(model) in run.err


def test_it_never_overwrites(model, other):
    before = contents(model), contents(other)
    for target in (other, model, model / "inside", other / "saved_model.pb"):
        assert cli("normalize", model, target).code == 2
    assert (contents(model), contents(other)) == before


@pytest.mark.parametrize("suffix", ["tar", "tar.gz", "TGZ", "tar.bz2", "tar.xz", "zip"])
def test_archives_depend_on_the_content_alone(tmp_path, suffix):
    first, second = released("affine", tmp_path / "a"), released("affine", tmp_path / "b/c")
    (second / "assets").mkdir()
    (second / SHARD).chmod(0o400)
    os.utime(second / SHARD, (1, 1))
    one, two, three = (tmp_path / f"{name}.{suffix}" for name in ("one", "two", "three"))
    fingerprint = tfe.normalize(first, one)
    mask = os.umask(0o077)
    try:
        tfe.normalize(second, two)
    finally:
        os.umask(mask)
    tfe.normalize(one, three)
    assert one.read_bytes() == two.read_bytes() == three.read_bytes()
    assert tfe.verify(one, expect=fingerprint.pin, strict=True).ok


def test_archives_hold_no_time_or_owner(other, tmp_path):
    tfe.normalize(other, tmp_path / "m.tar.gz")
    tfe.normalize(other, tmp_path / "m.zip")
    assert (tmp_path / "m.tar.gz").read_bytes()[:8] == bytes.fromhex("1f8b080000000000")
    with gzip.open(tmp_path / "m.tar.gz") as file, tarfile.open(fileobj=file) as tar:
        assert tar.getnames() == ["fingerprint.pb", "saved_model.pb", "variables", SHARD, INDEX]
        assert {(m.mtime, m.uid, m.gid, m.uname, m.gname) for m in tar} == {
            (315532800, 0, 0, "", "")
        }
    with zipfile.ZipFile(tmp_path / "m.zip") as archive:
        assert {info.date_time for info in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}


def test_an_archive_keeps_its_layout(model, tmp_path):
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz") as archive:
        archive.add(model, "1")
        archive.add(RELEASE / "models.lock", "code/notes.txt")
    tfe.normalize(tmp_path / "model.tar.gz", tmp_path / "out.tar.gz")
    tfe.normalize(model, tmp_path / "plain")
    with tarfile.open(tmp_path / "out.tar.gz") as archive:
        found = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    expected = {f"1/{name}": data for name, data in contents(tmp_path / "plain").items()}
    assert found == {**expected, "code/notes.txt": (RELEASE / "models.lock").read_bytes()}
