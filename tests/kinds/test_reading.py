"""One reading is of one version, whatever happens to the folder meanwhile."""

import contextlib
import dataclasses
import os
import random
import shutil
import threading

import pytest

import tf_fingerprint_ext as tfe
from tests.checkpoints import write_model
from tests.support import INDEX, SHARD, flip, kinds
from tf_fingerprint_ext.kinds.locating import place_at
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.storage.local import LocalTree
from tf_fingerprint_ext.support.progress import listener


@contextlib.contextmanager
def once_the_shard_is_read(action):
    pending = [action]
    token = listener.set(lambda done, total: pending and done == total and pending.pop()())
    try:
        yield
    finally:
        listener.reset(token)
    assert not pending


def overwrite_and_put_the_time_back(path):
    before = path.stat()
    flip(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "overwritten": (SHARD, flip),
    "overwritten in secret": (SHARD, overwrite_and_put_the_time_back),
    "removed": (INDEX, os.remove),
    "graph overwritten": ("saved_model.pb", flip),
    "asset added": ("assets/new", lambda path: path.write_text("x")),
    "tflite added": ("model.tflite", lambda path: path.write_text("x")),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_during_the_reading_never_passes(model, change):
    name, action = CHANGES[change]
    with once_the_shard_is_read(lambda: action(model / name)):
        assert kinds(tfe.verify(model)) == {name: "unstable"}


@pytest.mark.parametrize("job", [tfe.compute_fingerprint, tfe.write_fingerprint])
def test_no_id_comes_of_a_changing_model(model, job):
    changing = once_the_shard_is_read(lambda: flip(model / SHARD))
    with changing, pytest.raises(tfe.FingerprintMismatchError, match="while it was being read"):
        job(model)


@pytest.mark.parametrize(
    "action",
    [
        lambda model: os.link(model / SHARD, model.parent / "backup"),
        lambda model: [path.chmod(0o555) for path in model.rglob("*")],
        lambda model: (model / "log.txt").write_text("a log"),
    ],
)
def test_what_changes_no_content_passes(model, action):
    with once_the_shard_is_read(lambda: action(model)):
        assert tfe.verify(model, strict=True).ok


def test_a_link_that_is_switched_gives_one_version_or_the_other(model, other, tmp_path):
    current, stop = tmp_path / "current", threading.Event()
    current.symlink_to(model)

    def switch():
        while not stop.wait(0.0002):
            (tmp_path / "next").symlink_to(random.choice([model, other]))
            (tmp_path / "next").replace(current)

    switcher = threading.Thread(target=switch)
    switcher.start()
    try:
        found = {tfe.compute_fingerprint(current) for _ in range(100)}
    finally:
        stop.set()
        switcher.join()
    assert found == {tfe.read_fingerprint(model), tfe.read_fingerprint(other)}


@dataclasses.dataclass(frozen=True)
class CaselessTree(LocalTree):
    """Opens names as the disks of macOS and Windows do."""

    def _real(self, name):
        path = self.address
        for part in filter(None, name.split("/")):
            names = os.listdir(path) if os.path.isdir(path) else []
            path = os.path.join(path, next((n for n in names if n.lower() == part.lower()), part))
        return path


@pytest.mark.parametrize("name", ["assets", "variables", "saved_model.pb", INDEX, SHARD])
def test_on_a_disk_that_ignores_case_names_count_as_a_loader_opens_them(model, name):
    def pin():
        return read_model(place_at(CaselessTree(str(model), str(model)))).fingerprint.pin

    before = tfe.read_fingerprint(model).pin
    (model / name).rename((model / name).with_name((model / name).name.title()))
    assert pin() == before
    flip(next(model.glob("[aA]ssets/vocab.txt")))
    assert pin() != before


def test_on_other_disks_a_folder_in_another_case_is_missing(model):
    (model / "assets").rename(model / "Assets")
    if (model / "assets").exists():
        pytest.skip("this disk ignores case")
    assert kinds(tfe.verify(model)) == {"assets/vocab.txt": "missing"}


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("count", [3, 40_000])
def test_the_crc_of_strings_in_either_byte_order(tmp_path, order, count):
    rng = random.Random(count)
    strings = [rng.randbytes(rng.choice([0, 1, 127, 128, 300])) for _ in range(count)]
    model = write_model(tmp_path / "m", {"a": [*strings, bytes(2**21)], "b": b"xy"}, order)
    assert tfe.verify(model, expect=tfe.compute_fingerprint(model)).ok
    for at in (0, count // 2, 2**20, -3):
        damaged = shutil.copytree(model, tmp_path / str(at))
        flip(damaged / SHARD, at)
        assert "the CRC fails for tensor 'a'" in str(tfe.verify(damaged).problems[0])
