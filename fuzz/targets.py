"""One entry point for each reader. Each returns whether the input was accepted.

Checksums would stop nearly every mutation at the door, so each input is also tried inside a
container whose checksums are right.
"""

import functools

import tf_fingerprint_ext as tfe
from fuzz import containers, conversions, opaque, other_kinds
from fuzz.memory import MemoryFolder
from tests.support import INDEX, OTHER_ID, RELEASE, SHARD, table_block, table_file
from tf_fingerprint_ext.comparison.structure import graph_changes
from tf_fingerprint_ext.formats import bundle
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.saved_model import fingerprint_file
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.protos import record_pb2
from tf_fingerprint_ext.verification import fingerprints
from tf_fingerprint_ext.verification.checking import check, check_files
from tf_fingerprint_ext.verification.policy import Level, Policy

MODELS = sorted((RELEASE / "models").iterdir())


def in_memory(files):
    return Place("saved_model", MemoryFolder(files))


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
    folder = in_memory({"saved_model.pb": graph, INDEX: sliced[INDEX], SHARD: shard})
    fingerprints.record(folder, True, lambda model: [OTHER_ID])
    return folder.tree.files


@functools.cache
def baseline():
    return read_model(in_memory(files_of("lookup"))).forms


def fuzz_graph(data):
    try:
        model = read_model(in_memory({**files_of("lookup"), "saved_model.pb": data}))
        model.full_fingerprint()
        model.effects()
    except tfe.FingerprintError:
        return False
    model.notes()
    for part in ("program", "signatures", "objects"):
        list(map(str, graph_changes(part, baseline(), model.forms)))
    return True


def fuzz_index(data):
    files = {name: bare_model()[name] for name in ("saved_model.pb", SHARD)}
    indexes = (data, table_file(data), table_file(data, compression=1))
    reports = [
        check(in_memory({**files, INDEX: index}), Policy(Level.CHECKED)) for index in indexes
    ]
    return any(report.fingerprint for report in reports)


def fuzz_record(data):
    records = (data, fingerprint_file._seal(b"", data))
    folders = [in_memory({**bare_model(), "fingerprint.pb": raw}) for raw in records]
    reports = [
        check_files(folder, Policy(Level.CHECKED), for_load=True, trust_record=True).verdict
        for folder in folders
    ]
    return any(not report.problems for report in reports)


def graph_seeds():
    return [(model / "saved_model.pb").read_bytes() for model in MODELS]


def index_seeds():
    indexes = [(model / INDEX).read_bytes() for model in MODELS]
    return indexes + [table_block(bundle.read_table(index).items()) for index in indexes]


def record_seeds():
    whole = bare_model()["fingerprint.pb"]
    envelope = record_pb2.FingerprintFile.FromString(whole).envelope
    return [whole, record_pb2.Envelope.FromString(envelope).record]


TARGETS = {
    "graph": (fuzz_graph, graph_seeds),
    "index": (fuzz_index, index_seeds),
    "record": (fuzz_record, record_seeds),
    **other_kinds.TARGETS,
    **containers.TARGETS,
    **conversions.TARGETS,
    **opaque.TARGETS,
}
