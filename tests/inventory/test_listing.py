"""Scans of buckets, on real servers."""

import shutil

import pytest

import tf_fingerprint_ext as tfe
from tests.inventory.trees import place, touch, verdicts
from tests.kind_files import KINDS
from tests.support import SHARD, cli, flip

DENIED = 403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "root"
    place(root, "m/1", "lookup")
    place(root, "m/2", "tiny")
    place(root, "mod\u00e8le 2", "keras2_gru")
    return root


def test_a_bucket_gives_what_a_folder_gives(bucket, root):
    flip(root / "m/2" / SHARD)
    touch(root, "m/3/assets/a", "m.tflite", "infra/variables/variables.tf")
    shutil.copy(KINDS / "recorded.keras", root)
    shutil.copytree(KINDS / "tf2", root / "run")
    shutil.make_archive(str(root / "model"), "gztar", root / "m/1")
    url = bucket.upload(root, "root")
    bucket.put("root-beside/saved_model.pb", b"x")
    for options in ([], ["--all", "--verify", "--lineage"]):
        there, here = cli("scan", url, *options), cli("scan", root, *options)
        assert (there.code, there.out) == (1, here.out)
    assert tfe.origin(f"{url}/model.tar.gz", url).best == f"{url}/m/1"


def test_a_lock_file_and_an_archive_at_urls(s3, root, tmp_path):
    url, lock = s3.upload(root, "root"), f"{s3.url}/models.lock"
    assert cli("scan", url, "--check", lock).code == 2
    for _ in range(2):
        assert cli("scan", url, "--all", "--lock", lock).code == 0
    archive = s3.upload(shutil.make_archive(str(tmp_path / "a"), "zip", root), "a.zip")
    for where in (root, archive):
        assert cli("scan", where, "--check", lock, "--approved", lock).code == 0
    assert cli("scan", url, "--lock", f"{url}/m/1/saved_model.pb").code == 2
    assert s3.get("root/m/1/saved_model.pb") == (root / "m/1/saved_model.pb").read_bytes()


def test_requests_grow_with_the_models_and_not_with_the_folders(s3, root):
    s3.client().pipe({f"{s3.bucket}/root/data/{number}/a.png": b"x" for number in range(40)})
    url = s3.upload(root, "root")
    assert [result.source for result in tfe.scan(url, use_records=True)] == ["record"] * 3
    assert len(s3.requests) <= 10
    s3.requests.clear()
    assert [result.ok for result in tfe.scan(url, verify=True)] == [True] * 3
    assert len(s3.requests) <= 40


def test_folder_markers(s3, root):
    url = s3.upload(root, "root")
    for marker in ("m/", "m/1/", "m/1/assets/", "m/2_$folder$", "m/2/variables", "m/3/"):
        s3.client().call_s3("put_object", Bucket=s3.bucket, Key=f"root/{marker}", Body=b"")
    s3.put("root/twice//m/saved_model.pb", b"x")
    run = cli("scan", url, "--verify", "--json")
    assert verdicts(run) == {"m/1": True, "m/2": True, "m/3": False, "mod\u00e8le 2": True}
    assert [item["path"] for item in run.json["skipped"]] == ["twice//"]


def test_a_model_that_is_replaced_after_the_listing_is_read_afresh(s3, root):
    url = s3.upload(root, "root")
    changes = [lambda: s3.upload(root / "m/2", "root/m/1")]
    s3.spoil = lambda method, path: "/root/m/1/" in path and changes and changes.pop()()
    (result,) = tfe.scan(f"{url}/m/1")
    assert result.ok and result.fingerprint.weights == tfe.read_fingerprint(root / "m/2").weights


@pytest.mark.parametrize(
    "denied", ["m/2/variables/variables.data", "m/2/fingerprint.pb", "list-type"]
)
@pytest.mark.parametrize("verify", [[], ["--verify"]])
def test_a_denied_request_is_neither_damage_nor_absence(s3, root, tmp_path, denied, verify):
    url, lock = s3.upload(root, "root"), tmp_path / "lock"
    assert cli("scan", root, "--lock", lock).code == 0
    before = lock.read_bytes()
    s3.spoil = lambda method, path: DENIED if denied in path else None
    run = cli("scan", url, *verify, "--check", lock)
    assert run.code == 2 and "access was denied" in run.out + run.err
    assert not any(word in run.out for word in ("FAILED", "removed", "damaged", "tree matches"))
    assert cli("scan", url, *verify, "--lock", lock).code == 2
    assert lock.read_bytes() == before


def test_a_failed_page_of_the_listing_is_no_empty_folder(s3, root):
    url = s3.upload(root, "root")
    s3.spoil = lambda method, path: (
        DENIED if "list-type" in path and "max-keys" not in path else None
    )
    run = cli("scan", url, "--json")
    assert (run.code, [model["storage_failed"] for model in run.json["models"]]) == (2, [True])
    assert cli("origin", root / "m/1", url).code == 2
