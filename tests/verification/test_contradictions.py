"""Models whose files can each be read, and that still cannot be what they seem."""

import shutil
import zipfile

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS, copied, edited_weights, members, zipped
from tests.support import INDEX, RELEASE, cli, edited_graph, kinds

NEWER = RELEASE.parent / "1.2/kinds"
PAGE = "<!DOCTYPE html>\n<html><body>Sign in</body></html>"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


def test_a_graph_whose_variables_have_other_shapes(other):
    (other / "fingerprint.pb").unlink()
    with edited_graph(other) as meta:
        (vector,) = (n.variable for n in meta.object_graph_def.nodes if n.variable.shape.dim)
        vector.shape.dim[0].size = -1
    assert tfe.verify(other, allow_unrecorded=True)
    with edited_graph(other) as meta:
        (vector,) = (n.variable for n in meta.object_graph_def.nodes if n.variable.shape.dim)
        vector.shape.dim[0].size = 3
    assert kinds(tfe.verify(other, allow_unrecorded=True)) == {INDEX: "corrupt"}
    run = cli("write", other, "--force")
    assert run.code == 1 and "in the shape [2], but the graph declares [3]" in run.err
    assert not (other / "fingerprint.pb").exists()


@pytest.mark.parametrize(
    "source", [KINDS / "keras2.h5", KINDS / "recorded.keras", NEWER / "graph_def/dense.pb"]
)
def test_another_kind_under_a_tflite_name(tmp_path, source):
    path = shutil.copy(source, tmp_path / "m.tflite")
    assert kinds(tfe.verify(path, allow_unrecorded=True)) == {"m.tflite": "misnamed"}
    assert cli("scan", tmp_path).code == cli("approve", path, "--list", tmp_path / "list").code == 1


@pytest.mark.parametrize(
    ("text", "kind"),
    [(None, "missing"), ("", "empty"), (PAGE, "web-page"), (POINTER, "lfs-pointer")],
)
def test_a_preset_without_its_vocabulary(tmp_path, text, kind):
    preset = shutil.copytree(NEWER / "presets/classifier", tmp_path / "preset")
    assert tfe.verify(preset, allow_unrecorded=True)
    vocabulary = preset / "assets/tokenizer/vocabulary.txt"
    vocabulary.unlink() if text is None else vocabulary.write_text(text)
    assert list(kinds(tfe.verify(preset, allow_unrecorded=True)).values()) == [kind]
    assert cli("write", preset).code == 1


def test_a_copied_state_file_that_leads_to_other_weights(tmp_path):
    run = copied("tf2", tmp_path)
    (run / "checkpoint").write_text(f'model_checkpoint_path: "{run}/ckpt-1"\n')
    copy, expected = shutil.copytree(run, tmp_path / "copy"), tfe.compute_fingerprint(run)
    assert tfe.verify(copy, expect=expected)
    for file in run.glob("ckpt-2.*"):
        file.replace(file.with_name(file.name.replace("ckpt-2", "ckpt-1")))
    assert kinds(tfe.verify(copy, expect=expected)) == {"checkpoint": "stale"}
    assert tfe.verify(copy / "ckpt-1", expect=expected)


@pytest.mark.parametrize("name", ["m.tar.gz", "m.zip", "m.tar/inner"])
@pytest.mark.parametrize(("text", "kind"), [(PAGE, "web-page"), (POINTER, "lfs-pointer")])
def test_a_failed_download_of_an_archive(tmp_path, name, text, kind):
    (tmp_path / name.partition("/")[0]).write_text(text)
    assert list(kinds(tfe.verify(tmp_path / name)).values()) == [kind]
    assert [result.problems[0].kind for result in tfe.scan(tmp_path)] == [kind]


def test_a_tflite_file_under_an_archives_name(tmp_path):
    source = NEWER / "tflite/int8.tflite"
    path = shutil.copy(source, tmp_path / "m.zip")
    assert tfe.compute_fingerprint(path) == tfe.compute_fingerprint(source)
    for root in (tmp_path, path):
        assert [result.fingerprint.kind for result in tfe.scan(root)] == ["tflite"]


def test_a_files_version_stays_text_in_markdown(tmp_path):
    contents = members(KINDS / "keras3.keras")
    contents["config.json"] = contents["config.json"].replace(b'"relu"', b'"tanh"')
    contents["metadata.json"] = '{"keras_version": "3 <img src=x>%s"}' % ("9" * 99_999)
    run = cli(
        "diff", KINDS / "keras3.keras", zipped(tmp_path / "m.keras", contents), "--format=markdown"
    )
    assert (
        "<img" in run.out and "<img" not in "".join(run.out.split("`")[::2]) and len(run.out) < 2000
    )


def test_a_recorded_file_that_we_can_no_longer_read_has_changed(tmp_path):
    path = copied("recorded.keras", tmp_path)
    comment = zipfile.ZipFile(path).comment
    with edited_weights(path) as file:
        file["link"] = pytest.importorskip("h5py").SoftLink("/layers")
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = comment
    assert kinds(tfe.verify(path)) == {"recorded.keras": "changed"}
