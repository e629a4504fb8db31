"""The released API. Entries may be added here, but never changed or removed."""

import dataclasses
import inspect
import re

import pytest

import tf_fingerprint_ext as tfe
from tests.support import OTHER_ID, RELEASE, cli
from tf_fingerprint_ext.cli.main import main

FUNCTIONS = {
    "compute_fingerprint": "(export_dir)",
    "diff": "(old, new)",
    "fingerprint_meta_graph": "(proto)",
    "fingerprint_of": "(loaded)",
    "install": "()",
    "load": "(export_dir, tags=None, options=None, *, expect=Ellipsis)",
    "mode": "(value)",
    "read_fingerprint": "(export_dir)",
    "save": "(obj, export_dir, signatures=None, options=None, *, parents=())",
    "scan": "(root, *, verify=False, use_records=False)",
    "uninstall": "()",
    "verify": "(export_dir, *, expect=Ellipsis, strict=False)",
    "write_fingerprint": "(export_dir, *, force=False, parents=())",
}
VALUES = (
    "id program signatures objects weights assets parents saved_model_checksum "
    "graph_def_program_hash signature_def_hash saved_object_graph_hash checkpoint_hash"
)
CLASSES = {
    "Change": "part kind where what breaking incidental",
    "Diff": "old new changed changes summaries to_dict",
    "Fingerprint": f"{VALUES} version singleprint to_dict",
    "GraphFingerprint": "program signatures objects",
    "Problem": "file kind cause remedy to_dict",
    "Report": "path problems notes fingerprint partial ok to_dict",
    "ScanResult": "path fingerprint source size problems partial ok to_dict",
}
OPTIONS = {
    "show": "--recorded",
    "write": "--force --parent",
    "verify": "--expect --strict",
    "diff": "--allow",
    "scan": "--verify --duplicates --lineage --lock --check",
}


def test_names():
    assert set(tfe.__all__) == {
        *FUNCTIONS,
        *CLASSES,
        "FingerprintError",
        "FingerprintMismatchError",
    }
    assert issubclass(tfe.FingerprintMismatchError, tfe.FingerprintError)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    parameters = inspect.signature(getattr(tfe, name)).parameters.values()
    assert (
        str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
        == FUNCTIONS[name]
    )


@pytest.mark.parametrize("name", CLASSES)
def test_classes(name):
    kind = getattr(tfe, name)
    members = {*dir(kind), *(field.name for field in dataclasses.fields(kind))}
    assert {member for member in members if member[0] != "_"} == set(CLASSES[name].split())


@pytest.mark.parametrize("command", OPTIONS)
def test_options(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(re.findall(r"--\w+", capsys.readouterr().out)) == {
        "--help",
        "--json",
        *OPTIONS[command].split(),
    }


def test_json_keys(model, other, tmp_path):
    def assert_keys(document, keys):
        assert set(document) == set(keys.split())
        return document

    assert_keys(cli("show", model, "--json").json, f"path notes {VALUES}")
    assert_keys(cli("write", model, "--json").json, f"path ok models {VALUES}")
    assert_keys(cli("show", model / "absent", "--json").json, "ok error problems")
    report = assert_keys(
        cli("verify", model, "--expect", OTHER_ID, "--json").json,
        "path ok partial id problems notes models",
    )
    assert_keys(report["problems"][0], "file kind cause remedy")
    found = assert_keys(
        cli("diff", model, other, "--json").json, "ok old new changed summaries changes"
    )
    assert_keys(found["changes"][0], CLASSES["Change"])
    (tmp_path / "link").symlink_to(model)
    scanned = assert_keys(
        cli(
            "scan",
            tmp_path,
            "--duplicates",
            "--lineage",
            "--check",
            RELEASE / "models.lock",
            "--json",
        ).json,
        "ok root models duplicates wasted_bytes shared_programs lineage drift",
    )
    assert_keys(scanned["models"][0], f"path ok partial source size problems {VALUES}")
    assert_keys(scanned["duplicates"][0], "id paths wasted_bytes")
    assert_keys(scanned["lineage"][0], "id paths parents")
    assert_keys(scanned["drift"][0], "path kind locked found")
