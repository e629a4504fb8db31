"""Approved lists, as people write and save them."""

import codecs
import os
import shutil

import pytest

import tf_fingerprint_ext as tfe
from tests.support import OTHER_ID, RELEASE, cli
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.verification.expectations import read_approved

ID = "fp1:" + "0e" * 32
PIN = f"fp1:{'1f' * 32}+{'2a' * 32}"
LIST = f"{ID}\n{PIN}\n"
LOCK = f"tf-fingerprint-lock 2\n{ID}  a/1\n{PIN}  b c/#2\n"
GRU = "fp1:019e8eb7ff0bd906bd73be5c6c16f7a29dff07914b31c835de21a9f64437cc0f"


def read(tmp_path, data):
    (tmp_path / "list").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_approved(tmp_path / "list")


@pytest.mark.parametrize("text", [LIST, LOCK], ids=["list", "lock"])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("utf-32"),
        lambda text: f"# Gepr\u00fcft\n\n{text}".encode("cp1252"),
        lambda text: text.replace("\n", "  # a remark, with a comma\n"),
        lambda text: text.replace(ID, f'"{ID}"').replace(PIN, f"'{PIN}'"),
        lambda text: text.replace(ID, f"\u201c{ID}\u201d"),
        lambda text: text.upper(),
        lambda text: "\t" + text.replace("\n", " \n\n  ").rstrip() + "\x1a",
        lambda text: f"\ufeff{text}\ufeff{text}",
        lambda text: f"{text}# {OTHER_ID}\n",
    ],
)
def test_a_file_as_editors_save_it(tmp_path, text, resave):
    expected = read(tmp_path, resave(text))
    assert (expected.pins, expected.is_lock) == ({ID, PIN}, text is LOCK)


@pytest.mark.parametrize(
    "given",
    [f"{ID},{PIN}", f'" {ID.upper()}, {PIN},"', LIST, [ID, PIN], (tfe.Fingerprint(ID), PIN)],
)
def test_values_in_place_of_a_file(given):
    expected = read_approved(given)
    assert expected.pins == {ID, PIN}


def test_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, LIST.encode())
    os.close(writer)
    assert read_approved(f"/dev/fd/{reader}").pins == {ID, PIN}
    os.close(reader)


def test_the_paths_of_a_lock_file_are_ignored(tmp_path):
    text = f"tf-fingerprint-lock 1\n{ID}  m\n{OTHER_ID}  m\n{PIN}\n"
    assert read(tmp_path, text).pins == {ID, OTHER_ID, PIN}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("", "empty"),
        (f"# {ID}\n\n,\n''\n", "empty"),
        ("tf-fingerprint-lock 2\n", "empty"),
        (f"tf-fingerprint-lock 4\n{ID} a\n", "newer"),
        (f"{LOCK}tf-fingerprint-lock 1\n{ID} a\n", "line 4"),
        (f"{LIST}{ID[:-1]}\n", "line 3"),
        (f"{ID}+\n", "line 1"),
        (PIN.replace("+", " +"), "line 1"),
        (PIN.replace("+", "\n+"), "line 2"),
        (f"{ID} revoked\n", "`#` before remarks"),
        (f"{LIST}fp2:{'0' * 80}\n", "upgrade"),
        (f"{LIST}<<<<<<< HEAD\n", "line 3"),
        (LIST.encode("utf-16")[:-1], "UTF-16"),
        (bytes(range(256)), "list"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, data, words):
    with pytest.raises(tfe.FingerprintError) as raised:
        read(tmp_path, data)
    assert words in str(raised.value) and str(tmp_path / "list") in str(raised.value)


@pytest.mark.parametrize("given", ["", " ", ",", [], None, [ID, None], [ID, ""], f"{ID},x", 1, "."])
def test_a_bad_value_is_refused(given):
    with pytest.raises(tfe.FingerprintError):
        read_approved(given)


def test_an_endless_file_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "LOCK_BYTES", 1000)
    with pytest.raises(tfe.FingerprintError, match="limit of 1,000"):
        read_approved("/dev/zero")


@pytest.mark.parametrize("command", ["verify", "scan"])
@pytest.mark.parametrize(
    ("text", "code"),
    [
        (f"{OTHER_ID}\n{GRU}\n", 1),
        (f"tf-fingerprint-lock 1\n{GRU}  elsewhere\n", 1),
        (f"tf-fingerprint-lock 2\n{GRU}  elsewhere\n", 1),
        (f"{GRU}+{'0' * 64}\n", 1),
        (f"{OTHER_ID}\n", 1),
        ("", 2),
    ],
)
def test_a_model_whose_pin_has_a_suffix(tmp_path, command, text, code):
    (tmp_path / "list").write_text(text)
    run = cli(command, RELEASE / "models/keras2_gru", "--approved", tmp_path / "list")
    assert run.code == code
    assert ("to upgrade the entry" in run.out) == (GRU in text.split())


def test_verify_takes_a_list_in_place_of_expect(tmp_path):
    model = shutil.copytree(RELEASE / "models/keras2_gru", tmp_path / "m")
    (model / "fingerprint.pb").unlink()
    assert tfe.verify(model, approved=[OTHER_ID, tfe.compute_fingerprint(model)])
    assert not tfe.verify(model, approved=[OTHER_ID])
    with pytest.raises(ValueError, match="Give one"):
        tfe.verify(model, approved=[GRU], expect=GRU)


@pytest.mark.parametrize(
    "around", ["\u200b{}\u200b", "\u3000{}\u2009", "\u201c\xa0{}\u201d", "\f{}"]
)
def test_a_pasted_pin_is_cleaned_alike_everywhere(model, tmp_path, around):
    pasted = around.format(tfe.read_fingerprint(model).pin)
    (tmp_path / "list").write_text(pasted, encoding="utf-8")
    for given in ({"expect": pasted}, {"approved": pasted}, {"approved": tmp_path / "list"}):
        assert tfe.verify(model, **given).ok


def test_a_list_that_changes_but_keeps_its_size_and_time_is_read_anew(tmp_path):
    assert read(tmp_path, ID).pins == {ID}
    before = (tmp_path / "list").stat()
    (tmp_path / "list").write_text(OTHER_ID)
    os.utime(tmp_path / "list", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_approved(tmp_path / "list").pins == {OTHER_ID}
