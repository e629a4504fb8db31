"""Targets that cannot rename, on real servers."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS
from tests.publishing.files import contents
from tests.support import INDEX, OTHER_ID, RELEASE, SHARD, cli, flip
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.publishing import claiming
from tf_fingerprint_ext.publishing.placing import upload_model

DENIED = 403, b"<Error><Code>AccessDenied</Code><Message>No.</Message></Error>"


def pin(path):
    return tfe.compute_fingerprint(path).pin


def stored(store, folder):
    names = (name for name in store.names() if name.startswith(f"{folder}/"))
    return {name.removeprefix(f"{folder}/"): store.get(name) for name in names}


def written(store, folder):
    puts = (path.partition("?")[0] for method, path, _ in store.requests if method == "PUT")
    return [path.partition(f"/{folder}/")[2] for path in puts]


def deny(store, verb, name):
    store.spoil = lambda method, path: DENIED if method == verb and name in path else None


def test_to_a_bucket_and_back(bucket, model, other, tmp_path):
    for is_new in (True, False):
        assert tfe.promote(model, f"{bucket.url}/m/1", expect=pin(model)).copied == is_new
    assert cli("promote", other, f"{bucket.url}/m/1", "--expect", pin(other)).code == 2
    assert stored(bucket, "m/1") == contents(model)
    assert tfe.promote(other, f"{bucket.url}/m", expect=pin(other), next=True).version == 2
    assert tfe.promote(f"{bucket.url}/m/1", f"{bucket.url}/n", expect=pin(model), next=True).copied
    tfe.promote(f"{bucket.url}/n/1", tmp_path / "back", expect=pin(model))
    assert contents(tmp_path / "back") == contents(model)


def test_a_file_and_an_archive(bucket, model, tmp_path):
    source = KINDS / "keras3.keras"
    for is_new in (True, False):
        assert tfe.promote(source, bucket.url, expect=pin(source)).copied == is_new
        tfe.normalize(model, f"{bucket.url}/model.tar.gz")
    assert bucket.names() == ["keras3.keras", "model.tar.gz"]
    assert bucket.get("keras3.keras") == source.read_bytes()
    tfe.promote(f"{bucket.url}/model.tar.gz", tmp_path / "1", expect=pin(model))


def test_the_graph_goes_last(s3, model):
    tfe.promote(model, f"{s3.url}/m/1", expect=pin(model))
    assert written(s3, "m/1")[-1] == "saved_model.pb"


def test_a_refusal_writes_nothing(s3, model):
    assert cli("promote", model, f"{s3.url}/m", "--next", "--expect", OTHER_ID).code == 1
    expect = pin(model)
    flip(model / SHARD)
    assert cli("promote", model, f"{s3.url}/m/1", "--expect", expect).code == 1
    assert {method for method, _, _ in s3.requests} <= {"GET", "HEAD"}


def test_a_failed_upload_is_taken_back(s3, model):
    deny(s3, "PUT", INDEX)
    run = cli("promote", model, f"{s3.url}/m/1", "--expect", pin(model))
    assert (run.code, s3.names()) == (2, [])
    assert "access was denied" in run.err


def test_a_store_that_garbles_a_file_never_gets_the_graph(s3, model):
    size = (model / SHARD).stat().st_size
    s3.spoil = lambda method, path: (
        (206, bytes(size)) if method == "GET" and SHARD in path else None
    )
    with pytest.raises(tfe.FingerprintError, match="does not read back"):
        tfe.promote(model, f"{s3.url}/m/1", expect=pin(model))
    assert "saved_model.pb" not in written(s3, "m/1")
    assert s3.names() == []


def interrupt(s3, model):
    """Leaves all but the graph, as a kill just before the end would."""
    deny(s3, "PUT", "saved_model.pb")
    assert cli("promote", model, f"{s3.url}/m/1", "--expect", pin(model)).code == 2
    deny(s3, "", "")
    assert SHARD in stored(s3, "m/1")


@pytest.mark.parametrize("target", [["m/1"], ["m", "--next"]])
def test_the_same_model_finishes_an_interrupted_run(s3, model, target):
    interrupt(s3, model)
    assert (
        cli("promote", model, f"{s3.url}/{target[0]}", *target[1:], "--expect", pin(model)).code
        == 0
    )
    assert stored(s3, "m") == {f"1/{name}": data for name, data in contents(model).items()}


def test_another_model_keeps_out_of_an_interrupted_run(s3, model, other):
    interrupt(s3, model)
    before = stored(s3, "m/1")
    run = cli("promote", other, f"{s3.url}/m/1", "--expect", pin(other))
    assert run.code == 2 and "still at work, was killed or has failed" in run.err
    assert tfe.promote(other, f"{s3.url}/m", expect=pin(other), next=True).version == 2
    assert stored(s3, "m/1") == before


def test_rivals_never_mix_their_files(s3, monkeypatch):
    sources = [RELEASE / "models" / name for name in ("affine", "lookup", "busy")]
    together, waited, turn = threading.Barrier(len(sources)), set(), threading.Lock()

    def create(folder, name, blocks, original=claiming._create):
        if threading.get_ident() not in waited:  # All have seen that version 1 is free.
            waited.add(threading.get_ident())
            together.wait(60)
        with turn:  # S3 tests the condition and writes in one step. This server takes two.
            return original(folder, name, blocks)

    def promote(source):
        return tfe.promote(source, f"{s3.url}/m", expect=pin(source), next=True).version

    monkeypatch.setattr(claiming, "_create", create)
    with ThreadPoolExecutor(len(sources)) as pool:
        versions = list(pool.map(promote, sources))
    assert sorted(versions) == [1, 2, 3]
    for source, version in zip(sources, versions, strict=True):
        assert stored(s3, f"m/{version}") == contents(source)


@pytest.mark.parametrize("older", ["lookup", "keras2_gru"])
def test_a_save_replaces_an_older_one_with_the_graph_last(s3, other, older):
    s3.upload(RELEASE / "models" / older, "m")
    s3.put("m/README.md", b"Mine.")
    assert upload_model(locate(other), f"{s3.url}/m") == []
    assert stored(s3, "m") == {**contents(other), "README.md": b"Mine."}
    assert written(s3, "m")[-1] == "saved_model.pb"
    assert tfe.verify(f"{s3.url}/m", expect=pin(other), strict=True).ok


@pytest.mark.parametrize("over_a_model", [False, True])
def test_a_save_never_deletes_a_file_of_the_user(s3, model, other, over_a_model):
    if over_a_model:
        s3.upload(model, "m")
    mine = {"assets/logo.png": b"Mine.", "assets/vocab.txt": b"Mine as well."}
    for name, data in mine.items():
        s3.put(f"m/{name}", data)
    (warning,) = upload_model(locate(other), f"{s3.url}/m")
    assert "already held assets/logo.png" in warning
    assert stored(s3, "m") == {**contents(other), **mine}


def test_a_saved_file_takes_the_name_in_the_url(s3):
    upload_model(locate(KINDS / "keras3.keras"), f"{s3.url}/a/prod.keras")
    assert stored(s3, "a") == {"prod.keras": (KINDS / "keras3.keras").read_bytes()}


def test_a_resumed_upload_warns_that_the_server_may_have_given_up(s3, model):
    interrupt(s3, model)
    done = tfe.promote(model, f"{s3.url}/m", expect=pin(model), next=True)
    assert done.copied and "restart the server" in done.notes[-1]


@pytest.mark.parametrize("rights_beside", [True, False])
def test_a_large_file_is_sent_before_the_version_exists(s3, model, monkeypatch, rights_beside):
    monkeypatch.setattr(claiming, "_LARGE_BYTES", 1)
    deny(s3, "" if rights_beside else "PUT", "/m/.1.")
    tfe.promote(model, f"{s3.url}/m/1", expect=pin(model))
    assert stored(s3, "m") == {f"1/{name}": data for name, data in contents(model).items()}
    assert written(s3, "m/1")[-1] == "saved_model.pb"
    calls = [(method, path) for method, path, _ in s3.requests if method in ("PUT", "GET")]
    since_claim = calls[calls.index(("PUT", f"/{s3.bucket}/m/1/.promotion.tfe-tmp-c")) :]
    assert not any("/m/.1." in path for _, path in since_claim)
    assert (("GET", f"/{s3.bucket}/m/1/{SHARD}") in since_claim) != rights_beside


@pytest.mark.parametrize(("target", "options"), [("m/1", {}), ("m", {"next": True})])
def test_without_the_right_to_delete_a_rerun_finds_it_present(s3, model, target, options):
    deny(s3, "DELETE", "")
    runs = [tfe.promote(model, f"{s3.url}/{target}", expect=pin(model), **options) for _ in "abc"]
    assert [(run.copied, run.notes) for run in runs] == [(True, ()), (False, ()), (False, ())]
    assert claiming._CLAIM in stored(s3, "m/1") and written(s3, "m/1").count(SHARD) == 1


def test_a_client_that_would_ignore_the_condition_is_refused(bucket, model, monkeypatch):
    client = {"s3": "s3fs", "gs": "gcsfs"}[bucket.scheme]
    monkeypatch.setattr(sys.modules[client], "__version__", "2024.10.0")
    run = cli("promote", model, f"{bucket.url}/m/1", "--expect", pin(model))
    assert (run.code, bucket.names()) == (2, []) and f"Install {client} 2024.12" in run.err
    assert upload_model(locate(model), f"{bucket.url}/saved") == []


def test_a_key_may_hold_two_colons(bucket, model):
    (model / "notes::old.txt").write_text("Mine.")
    assert tfe.promote(model, f"{bucket.url}/a::b", expect=pin(model), next=True).version == 1
    assert tfe.verify(f"{bucket.url}/a::b/1", expect=pin(model)).ok
    assert f"a::b/1/{SHARD}" in bucket.names() and "a::b/1/notes::old.txt" in bucket.names()
