"""The ways to name a checkpoint, and its damage."""

import shutil

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS, copied, model_at, problem_of
from tests.support import cli, flip
from tests.test_release_kinds import IDS

FIRST, LATEST = IDS["tf2/ckpt-1"][1], IDS["tf2"][1]
SHARD = "ckpt-2.data-00000-of-00001"


@pytest.fixture
def run(tmp_path):
    return copied("tf2", tmp_path)


def name_in_state(run, path):
    (run / "checkpoint").write_text(f'model_checkpoint_path: "{path}"\r\n')


@pytest.mark.parametrize("name", ["", "checkpoint", "ckpt-2", "ckpt-2.index", SHARD])
def test_each_way_to_name_it(run, name):
    assert tfe.compute_fingerprint(run / name).id == LATEST


def test_the_prefix_does_not_count(run):
    for path in run.glob("ckpt-1.*"):
        path.rename(run / path.name.replace("ckpt-1", "best.v2"))
    assert tfe.compute_fingerprint(run / "best.v2").id == FIRST


@pytest.mark.parametrize(
    "path", ["/gone/run/ckpt-1", r"C:\\\\runs\\\\ckpt-1", "gs://gone/ckpt-1", "../gone/ckpt-1"]
)
def test_a_stale_path_means_the_checkpoint_beside_the_state_file(run, path):
    name_in_state(run, path)
    report = tfe.verify(run, allow_unrecorded=True)
    assert report.ok and report.fingerprint.id == FIRST
    assert "`tf.train.latest_checkpoint` will look there" in report.notes[0]


@pytest.mark.parametrize("start", ["{run}/", "./", ""])
def test_a_path_into_the_folder_is_followed(run, start):
    shutil.copytree(run, run.parent / "older")
    (run.parent / "older").rename(run / "older")
    (run / "ckpt-1.index").unlink()
    name_in_state(run, start.format(run=run) + "older/ckpt-1")
    assert tfe.compute_fingerprint(run).id == FIRST
    name_in_state(run, start.format(run=run) + "ckpt-2")
    assert model_at(run).notes() == []


def test_a_relative_path_to_another_folder_is_followed(run):
    other = shutil.copytree(run, run.parent / "other")
    for path in other.glob("ckpt-1.*"):
        path.replace(other / path.name.replace("ckpt-1", "ckpt-2"))
    name_in_state(run, "../other/ckpt-2")
    assert tfe.compute_fingerprint(run).id == FIRST


def test_an_empty_prefix(run):
    for path in run.glob("ckpt-1.*"):
        path.rename(run / path.name.removeprefix("ckpt-1"))
    assert "would read `.index`" in problem_of(run).cause
    name_in_state(run, ".")
    assert {tfe.compute_fingerprint(f"{run}/{end}").id for end in ("", ".index")} == {FIRST}


@pytest.mark.parametrize("name", ["w", "w.H5"])
def test_it_wins_over_a_file_of_its_name_as_in_keras_2(run, name):
    shutil.copy(KINDS / "keras2_weights.h5", run / name)
    for path in run.glob("ckpt-1.*"):
        path.rename(run / path.name.replace("ckpt-1", name))
    assert tfe.compute_fingerprint(run / name).id == FIRST


def test_a_folder_without_a_state_file(run):
    (run / "checkpoint").unlink()
    refused = cli("show", run)
    assert refused.code == 2 and "holds the checkpoints ckpt-1, ckpt-2" in refused.err


@pytest.mark.parametrize("name", ["checkpoint", "ckpt-2.index", SHARD])
@pytest.mark.parametrize(
    ("damage", "kinds"),
    [
        (lambda data: data[: len(data) // 2 + 5], ("truncated", "corrupt")),
        (lambda data: b"", ("empty",)),
        (lambda data: b"<html>Sign in" + bytes(400), ("web-page",)),
    ],
)
def test_damage_is_named(run, name, damage, kinds):
    (run / name).write_bytes(damage((run / name).read_bytes()))
    problem = problem_of(run)
    assert problem.file == name and problem.kind in kinds
    assert cli("verify", run).code == 1


@pytest.mark.parametrize("name", ["ckpt-2.index", SHARD])
@pytest.mark.parametrize("given", ["", "ckpt-2"])
def test_a_missing_file(run, name, given):
    (run / name).unlink()
    problem = problem_of(run / given)
    assert (problem.file, problem.kind) == (name, "missing")


def test_a_failed_crc_names_the_tensor(run):
    flip(run / SHARD, 1)
    assert "the CRC fails for tensor 'kernel/.ATTRIBUTES/VARIABLE_VALUE'" in problem_of(run).cause


def test_a_file_named_checkpoint_of_another_tool(tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"\x80\x04pickle")
    assert cli("verify", tmp_path).code == 2


def test_the_files_of_a_registered_saver_count(tmp_path):
    tf = pytest.importorskip("tensorflow")
    from tensorflow.python.saved_model import registration

    class Outside(tf.Module):
        pass

    def save(trackables, file_prefix):
        tf.io.write_file(file_prefix + ".rows", "1 2 3")

    registration.register_checkpoint_saver(
        package="3d",
        name="Outside",
        predicate=lambda obj: isinstance(obj, Outside),
        save_fn=save,
        restore_fn=lambda trackables, merged_prefix: None,
    )
    prefix = tf.train.Checkpoint(a=Outside(), b=tf.Variable(1.0)).write(str(tmp_path / "ckpt"))
    before = tfe.compute_fingerprint(prefix)
    (tmp_path / "ckpt-3d.Outside.rows").write_text("1 2 4")
    after = tfe.compute_fingerprint(prefix)
    assert before.weights == after.weights and before.assets != after.assets
