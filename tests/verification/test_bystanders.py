"""Files that no loader reads: logs beside the model, and empty placeholders."""

import pytest

import tf_fingerprint_ext as tfe
from tests.support import cli, edited_graph, kinds
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.support.progress import listener
from tf_fingerprint_ext.verification.checking import check_files
from tf_fingerprint_ext.verification.fingerprints import record
from tf_fingerprint_ext.verification.policy import Level, Policy


def test_write_names_them_and_a_change_fails_verify_but_no_load(model):
    (model / "train.log").write_text("epoch 1\n")
    run = cli("write", model)
    assert run.code == 0 and "train.log" in run.err and "train.log" not in run.out
    for change in (lambda log: log.write_text("epoch 1\nepoch 2\n"), lambda log: log.unlink()):
        change(model / "train.log")
        (problem,) = tfe.verify(model).problems
        assert "No loader reads" in str(problem) and "incomplete" not in str(problem)
        report = check_files(locate(model), Policy(Level.STRICT), for_load=True).verdict
        assert not report.problems and "train.log" in report.notes[0]


def test_a_log_that_grows_during_write_is_left_out(model):
    def grow(*_):
        with open(model / "train.log", "a") as log:
            log.write("more\n")

    grow()
    token = listener.set(grow)
    try:
        notes = record(locate(model), False, lambda _: ()).notes
    finally:
        listener.reset(token)
    assert "leaves out train.log" in notes[0]
    assert tfe.verify(model, strict=True).ok


@pytest.mark.parametrize("name", ["C:\\logs\\run.txt", "\\run", "..\\run", "assets/a\\..\\b"])
def test_a_name_that_windows_would_read_as_a_path(model, name):
    (model / name).write_text("x")
    recorded = tfe.write_fingerprint(model, force=True)
    assert tfe.verify(model, strict=True).ok and tfe.read_fingerprint(model) == recorded


@pytest.mark.parametrize(
    "name",
    ["assets/.gitkeep", "assets/deep/.keep", "variables/.gitkeep", "assets.extra/.gitignore"],
)
def test_an_empty_placeholder_that_came_later_passes(model, name):
    recorded = tfe.read_fingerprint(model)
    (model / name).parent.mkdir(exist_ok=True)
    (model / name).touch()
    report = tfe.verify(model, expect=recorded.pin, strict=True)
    assert report.ok and report.fingerprint == recorded and name in report.notes[0]
    assert (
        check_files(
            locate(model), Policy(Level.ON), for_load=True, trust_record=True
        ).verdict.fingerprint
        == recorded
    )
    assert tfe.write_fingerprint(model) == recorded
    (model / "fingerprint.pb").unlink()
    assert tfe.verify(model, expect=recorded.pin).ok


def test_a_placeholder_that_was_recorded_stays_in_the_id(model):
    without = tfe.read_fingerprint(model)
    (model / "fingerprint.pb").unlink()
    (model / "assets/.gitkeep").touch()
    recorded = tfe.write_fingerprint(model)
    (model / "assets/.keep").touch()
    assert recorded != without
    for expect in (recorded, without, tfe.compute_fingerprint(model)):
        assert tfe.verify(model, expect=expect, strict=True).ok


@pytest.mark.parametrize(("name", "data"), [("assets/.gitkeep", "x"), ("assets/words.txt", "")])
def test_what_is_no_empty_placeholder_still_fails(model, name, data):
    (model / name).write_text(data)
    assert kinds(tfe.verify(model)) == {name: "added"}


def test_a_placeholder_in_a_folder_that_the_model_names_still_fails(model):
    (model / "assets/words").mkdir()
    (model / "assets/vocab.txt").rename(model / "assets/words/vocab.txt")
    with edited_graph(model) as meta:
        meta.asset_file_def[0].filename = b"words"
    recorded = tfe.write_fingerprint(model, force=True)
    (model / "assets/words/.gitkeep").touch()
    found = kinds(tfe.verify(model, expect=recorded))
    assert found == {"assets/words/.gitkeep": "added", ".": "unexpected-id"}
