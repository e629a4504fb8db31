"""One entry point for each reader. Each returns whether the input was accepted.

Checksums would stop nearly every mutation at the door, so each input is also tried inside a
container whose checksums are right.
"""

import contextlib
import functools

import tf_fingerprint_ext as tfe
from tests.support import INDEX, OTHER_ID, RELEASE, SHARD, table_block, table_file
from tf_fingerprint_ext.comparison.diffing import graph_changes
from tf_fingerprint_ext.formats import table
from tf_fingerprint_ext.models.notes import stability_notes
from tf_fingerprint_ext.models.saved_model import read_model
from tf_fingerprint_ext.protos import record_pb2
from tf_fingerprint_ext.storage.local import Entry
from tf_fingerprint_ext.verification import record
from tf_fingerprint_ext.verification import writing as recording
from tf_fingerprint_ext.verification.checking import check

MODELS = sorted((RELEASE / "models").iterdir())


class MemoryFolder:
    path = "memory"

    def __init__(self, files):
        self.files = files

    def entry(self, name):
        if name in self.files:
            return Entry("file", len(self.files[name]))
        return Entry("folder") if self.names(name) else None

    def names(self, name):
        prefix = name and f"{name}/"
        return sorted({n[len(prefix) :].split("/")[0] for n in self.files if n.startswith(prefix)})

    @contextlib.contextmanager
    def open(self, name):
        def read_into(buffer, offset):
            buffer[:] = self.files[name][offset : offset + len(buffer)]

        yield read_into

    def replace(self, name, data):
        self.files[name] = data


@functools.cache
def files_of(name):
    model = RELEASE / "models" / name
    return {
        p.relative_to(model).as_posix(): p.read_bytes() for p in model.rglob("*") if p.is_file()
    }


@functools.cache
def bare_model():
    """Its graph has no nodes, so that the time goes into the index and the record."""
    sliced = files_of("v1_sliced")
    shard = sliced[SHARD] + bytes(range(256)) * 8
    graph = b"\x12\x02\x12\x00"
    folder = MemoryFolder({"saved_model.pb": graph, INDEX: sliced[INDEX], SHARD: shard})
    recording.record(folder, True, lambda model: [OTHER_ID])
    return folder.files


@functools.cache
def baseline():
    return read_model(MemoryFolder(files_of("lookup"))).forms


def fuzz_graph(data):
    try:
        model = read_model(MemoryFolder({**files_of("lookup"), "saved_model.pb": data}))
        model.fingerprint()
    except tfe.FingerprintError:
        return False
    list(stability_notes(model))
    for part in ("program", "signatures", "objects"):
        list(map(str, graph_changes(part, baseline(), model.forms)))
    return True


def fuzz_index(data):
    files = {name: bare_model()[name] for name in ("saved_model.pb", SHARD)}
    indexes = (data, table_file(data), table_file(data, compression=1))
    reports = [check(MemoryFolder({**files, INDEX: index}), None, False) for index in indexes]
    return any(report.fingerprint for report in reports)


def fuzz_record(data):
    records = (data, record._seal(b"", data))
    folders = [MemoryFolder({**bare_model(), "fingerprint.pb": raw}) for raw in records]
    reports = [check(folder, None, False, trust_record=True) for folder in folders]
    return any(reports)


def graph_seeds():
    return [(model / "saved_model.pb").read_bytes() for model in MODELS]


def index_seeds():
    indexes = [(model / INDEX).read_bytes() for model in MODELS]
    return indexes + [table_block(table.read_table(index).items()) for index in indexes]


def record_seeds():
    whole = bare_model()["fingerprint.pb"]
    envelope = record_pb2.FingerprintFile.FromString(whole).envelope
    return [whole, record_pb2.Envelope.FromString(envelope).record]


TARGETS = {
    "graph": (fuzz_graph, graph_seeds),
    "index": (fuzz_index, index_seeds),
    "record": (fuzz_record, record_seeds),
}
