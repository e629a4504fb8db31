"""The released API. A change here that can break a program needs an entry in CHANGELOG.md."""

import dataclasses
import inspect
import re

import pytest

import tf_fingerprint_ext as tfe
from tests.support import OTHER_ID, RELEASE, cli
from tf_fingerprint_ext.cli.main import main

FUNCTIONS = {
    "compare_outputs": (
        "(old, new, *, inputs=None, labels=None, tolerance=None, min_agreement=None, "
        "max_drop=None, signature=None, trust=False)"
    ),
    "compute_fingerprint": "(export_dir)",
    "diff": "(old, new, *, fail_on=(), max_change=None, allow=())",
    "equivalent": "(old, new, signatures=(), ignore_debug=False)",
    "fingerprint_meta_graph": "(proto)",
    "fingerprint_of": "(loaded)",
    "install": "(*, keras_files=True, approved=Ellipsis, signers=Ellipsis)",
    "load": (
        "(export_dir, tags=None, options=None, *, expect=Ellipsis, deny=Ellipsis, probe=Ellipsis, "
        "trust=False)"
    ),
    "load_model": (
        "(filepath, *arguments, expect=Ellipsis, deny=Ellipsis, probe=Ellipsis, trust=False, "
        "**options)"
    ),
    "mode": "(value)",
    "normalize": "(source, target)",
    "origin": "(model, *candidates)",
    "probe": "(model, file, *, inputs=None, signature=None, trust=False)",
    "promote": (
        "(source, target, *, expect=Ellipsis, approved=Ellipsis, signers=Ellipsis, "
        "next=False, trust=False)"
    ),
    "read_fingerprint": "(export_dir)",
    "save": "(obj, export_dir, signatures=None, options=None, *, parents=(), reproducible=None)",
    "save_model": (
        "(model, filepath, overwrite=True, *arguments, parents=(), reproducible=None, **options)"
    ),
    "scan": (
        "(root, *, verify=False, allow_unrecorded=False, use_records=False, all_kinds=False, "
        "exclude=(), approved=Ellipsis, signers=Ellipsis, deny=Ellipsis)"
    ),
    "uninstall": "()",
    "verify": (
        "(export_dir, *, expect=Ellipsis, approved=Ellipsis, signers=Ellipsis, strict=False, "
        "allow_unrecorded=False, deny=Ellipsis, trust=False)"
    ),
    "verify_loaded": "(model, *, against=Ellipsis)",
    "write_fingerprint": "(export_dir, *, force=False, parents=())",
}
VALUES = (
    "id pin kind program signatures objects weights assets parents saved_model_checksum "
    "graph_def_program_hash signature_def_hash saved_object_graph_hash checkpoint_hash"
)
DIFF = "old new changed changes summaries movements unmoved lines pinned new_effects equivalent"
CLASSES = {
    "Change": "part kind where what breaking incidental to_dict",
    "Diff": f"{DIFF} notes gates writers refused would_allow passed to_dict",
    "Equivalence": "signatures to_dict",
    "Fingerprint": f"{VALUES} version singleprint to_dict",
    "Gate": "name verdict reasons required blocks to_dict",
    "GraphFingerprint": "program signatures objects",
    "LineChanges": "where added removed moved first_added first_removed to_dict",
    "Movement": (
        "where key relative largest share new_nans new_infinities nans training_state to_dict"
    ),
    "Origin": (
        "path fingerprint weights candidates skipped best converted unchecked tied ok to_dict"
    ),
    "OutputComparison": (
        "verdict reasons outputs rows generated tolerance min_agreement worst_row worst_input "
        "notes max_drop labels to_dict"
    ),
    "OutputDifference": "name error agreement passed worst_row classes to_dict",
    "Problem": "file kind cause remedy to_dict",
    "Promotion": "path fingerprint copied version notes to_dict",
    "Report": "path problems notes fingerprint partial ok to_dict",
    "ScanResult": "path fingerprint source size problems partial storage_failed ok to_dict",
    "SignatureProof": "tags key proved reason caveat to_dict",
}
OPTIONS = {
    "show": "--recorded --pin --details",
    "write": "--force --parent",
    "verify": "--expect --approved --signers --strict --deny --allow-unrecorded --fail-on --trust",
    "diff": (
        "--allow --fail-on --max-change --format --equivalent --signature --ignore-debug "
        "--run --tolerance --min-agreement --inputs --import --trust --labels --max-drop"
    ),
    "probe": "--signature --inputs --import --trust",
    "approve": "--list --reason --by --trust --sign --scope",
    "revoke": "--list --by --reason",
    "audit": "--on",
    "scan": (
        "--verify --duplicates --lineage --lock --check --approved --all --beam "
        "--allow-unrecorded --strict --format --exclude --recorded --signers --deny"
    ),
    "origin": "",
    "promote": "--expect --approved --signers --next --trust",
    "normalize": "",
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
    assert set(re.findall(r"^  (?:-h, )?(--[\w-]+)", capsys.readouterr().out, re.MULTILINE)) == {
        "--help",
        "--json",
        *OPTIONS[command].split(),
    }


def test_json_keys(model, other, tmp_path):
    def assert_keys(document, keys):
        assert set(document) == set(keys.split())
        return document

    assert_keys(cli("show", model, "--json").json, f"path effects notes summary {VALUES}")
    assert_keys(cli("write", model, "--json").json, f"path ok notes models {VALUES}")
    assert_keys(cli("show", model / "absent", "--json").json, "ok error problems")
    report = assert_keys(
        cli("verify", model, "--expect", OTHER_ID, "--json").json,
        "path ok partial id pin kind problems notes models",
    )
    assert_keys(report["problems"][0], "file kind cause remedy")
    found = assert_keys(
        cli("diff", model, other, "--json").json,
        f"ok {DIFF} notes gates writers refused would_allow",
    )
    assert_keys(found["changes"][0], "part kind where what breaking incidental")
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
        "ok root models skipped notes duplicates wasted_bytes shared_programs lineage drift",
    )
    assert_keys(
        scanned["models"][0], f"path ok partial source size problems storage_failed {VALUES}"
    )
    assert_keys(scanned["duplicates"][0], "id paths wasted_bytes pins")
    assert_keys(scanned["lineage"][0], "id paths parents failed")
    assert_keys(scanned["drift"][0], "path kind locked found")
    proof = assert_keys(
        cli("diff", model, other, "--equivalent", "--json").json,
        "ok old new changed equivalent signatures gates",
    )
    assert_keys(proof["signatures"][0], "tags key proved reason caveat")
    ranked = assert_keys(
        cli("origin", model, model, "--json").json,
        "ok path id pin weights best candidates skipped converted unchecked tied",
    )
    assert_keys(ranked["candidates"][0], "path id kind held others problems storage_failed")
    pin = tfe.read_fingerprint(model).pin
    promoted = cli("promote", model, tmp_path / "live", "--expect", pin, "--json")
    assert_keys(promoted.json, "path ok id pin kind copied version notes")
    assert_keys(cli("normalize", model, tmp_path / "normal", "--json").json, f"path ok {VALUES}")
