"""Lineage and duplicates."""

import pytest

import tf_fingerprint_ext as tfe
from tests.inventory.trees import place, touch
from tests.support import SHARD, cli, flip
from tf_fingerprint_ext.cli.output import Output
from tf_fingerprint_ext.cli.scan_text import print_lineage
from tf_fingerprint_ext.inventory.relations import family


@pytest.mark.parametrize("damage", [flip, lambda file: file.unlink()], ids=["changed", "missing"])
def test_a_parent_that_failed_keeps_its_place(tmp_path, damage):
    first = tfe.read_fingerprint(place(tmp_path, "a"))
    second = tfe.write_fingerprint(place(tmp_path, "b", "tiny"), parents=[first])
    third = tfe.write_fingerprint(place(tmp_path, "c", "lookup"), parents=[second])
    damage(tmp_path / "b" / SHARD)
    assert cli("scan", tmp_path, "--verify", "--lineage").out.splitlines()[-3:] == [
        "  fp1:0e090bc8708e  a",
        "  `-- fp1:f0e698bc0a1f  b (FAILED)",
        "      `-- fp1:07b40db4ad98  c",
    ]
    assert cli("scan", tmp_path, "--verify", "--lineage", "--json").json["lineage"] == [
        {"id": first.id, "paths": ["a"], "parents": [], "failed": []},
        {"id": second.id, "paths": ["b"], "parents": [first.id], "failed": ["b"]},
        {"id": third.id, "paths": ["c"], "parents": [second.id], "failed": []},
    ]


def test_a_long_chain_prints_short_lines(capsys):
    ids = [f"fp1:{number:064}" for number in range(1500)]
    results = [
        tfe.ScanResult(str(n), tfe.Fingerprint(ids[n], parents=tuple(ids[max(n - 1, 0) : n])))
        for n in range(1500)
    ]
    print_lineage(family(results), Output(as_json=False))
    lines = capsys.readouterr().out.splitlines()[2:]
    assert len(lines) == 1500 and max(map(len, lines)) < 80
    assert lines[-1].split() == ["[1499]", "fp1:000000000000", "1499"]


def test_models_that_share_only_their_id_are_no_duplicates(tmp_path):
    place(tmp_path, "a")
    touch(place(tmp_path, "b"), "variables/table.bin")
    assert "Equal models: 0 groups" in cli("scan", tmp_path, "--duplicates").out


def test_equal_files_without_a_record_are_still_duplicates(tmp_path):
    for name in "ab":
        (place(tmp_path, name) / "fingerprint.pb").unlink()
    run = cli("scan", tmp_path, "--duplicates", "--verify", "--json")
    assert run.code == 1 and [group["paths"] for group in run.json["duplicates"]] == [["a", "b"]]
