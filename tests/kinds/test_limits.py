"""Files that claim more than they hold, and files that loaders would read in two ways."""

import os
import random
import struct

import cramjam
import pytest

import tf_fingerprint_ext as tfe
from fuzz import targets
from tests.support import INDEX, SHARD, edited_graph, table_block, table_file
from tf_fingerprint_ext.formats import bundle
from tf_fingerprint_ext.formats.wire import varint
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.support import limits

HEADER = (b"", view.BundleHeaderProto(num_shards=1).SerializeToString())


def entry(*dims, dtype=1, **fields):
    shape = {"dim": [{"size": size} for size in dims]}
    return view.BundleEntryProto(dtype=dtype, shape=shape, **fields).SerializeToString()


def index(*entries):
    return table_file(table_block([HEADER, *entries]))


def sliced(*boxes):
    parts = [
        (bundle._slice_key(b"t", [box]), entry(box[1], size=4 * box[1], offset=16 * i))
        for i, box in enumerate(boxes)
    ]
    slices = [{"extent": [{"start": start, "length": length}]} for start, length in boxes]
    return index(*sorted(parts), (b"t", entry(4, slices=slices)))


def assert_refused(model, file, words):
    with pytest.raises(tfe.FingerprintMismatchError, match=words) as error:
        tfe.compute_fingerprint(model)
    assert error.value.problems[0].file == file


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (table_file(varint(2**31) + b"\0a", compression=1), "expanded size"),
        (table_file(varint(2**20) + b"\0a", compression=1), "claims more bytes"),
        (table_file(varint(9) + b"\xff\xff", compression=1), "Snappy block is garbled"),
        (table_file(b"", compression=7), "compression type 7"),
        (table_file(struct.pack("<I", 2**30)), "restart points"),
        (table_file(table_block([HEADER])[:-4] + struct.pack("<II", 2, 2)), "restart point is not"),
        (index((b"b", entry(size=4)), (b"a", entry(size=4, offset=4))), "out of order"),
        (index((b"a", entry(2**40, 2**40, size=4))), "elements in a tensor is past the limit"),
        (index((b"a", entry(*[1] * 300, size=4))), "rank of a tensor"),
        (index((b"a", entry(2**40, size=4))), "cannot be"),
        (index((b"a", entry(2**40, dtype=7, size=4))), "cannot be"),
        (index((b"a", entry(-1, size=4))), "not fully known"),
        (index((b"a", entry(size=4, offset=-1))), "impossible"),
        (index((b"a", entry(size=4, shard_id=1))), "impossible"),
        (index((b"a", entry(size=4)), (b"b", entry(size=4, offset=2))), "same bytes"),
        (sliced((0, 2), (1, 2)), "overlap or leave a gap"),
        (sliced((0, 2), (3, 2)), "outside"),
        (table_file(table_block([(b"a", entry(size=4))])), "no header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hostile_index(model, data, words):
    (model / INDEX).write_bytes(data)
    assert_refused(model, INDEX, words)


def test_an_offset_past_the_shard(model):
    (model / INDEX).write_bytes(index((b"a", entry(2**50, size=2**52, offset=2**60))))
    assert_refused(model, SHARD, "truncated")


def test_a_snappy_index_gives_the_same_weights(model):
    block = table_block([HEADER, (b"a" * 99, entry(size=4))])
    weights = set()
    for data in (table_file(block), table_file(bytes(cramjam.snappy.compress_raw(block)), 1)):
        (model / INDEX).write_bytes(data)
        weights.add(tfe.compute_fingerprint(model).weights)
    assert len(weights) == 1


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("saved_model.pb", limits.GRAPH_BYTES),
        (INDEX, limits.INDEX_BYTES),
        ("fingerprint.pb", limits.RECORD_BYTES),
    ],
)
def test_a_file_past_its_limit_is_not_read(model, name, limit):
    os.truncate(model / name, limit + 1)
    assert [(p.file, p.kind) for p in tfe.verify(model).problems] == [(name, "limit")]


@pytest.mark.parametrize(
    ("limit", "file"),
    [
        ("INDEX_ENTRIES", INDEX),
        ("GRAPH_NODES", "saved_model.pb"),
        ("SYMBOL_USES", "saved_model.pb"),
        ("FILES", "."),
        ("CHECKPOINT_GRAPH_BYTES", SHARD),
    ],
)
def test_counts_past_their_limit(model, monkeypatch, limit, file):
    monkeypatch.setattr(limits, limit, 1)
    assert_refused(model, file, "past the limit of 1")


def test_deeply_nested_attributes(model):
    raw = b""
    for _ in range(2000):
        raw = view.AttrEntry(key=b"f", value={"func": {"attr": [raw]}}).SerializeToString()
    with edited_graph(model) as meta:
        meta.graph_def.node[0].attr.append(raw)
    assert_refused(model, "saved_model.pb", "nesting")


def test_deeply_nested_messages(model):
    raw = b""
    for _ in range(5000):
        raw = b"\x12" + varint(len(raw)) + raw  # FullTypeDef.args
    for tag in (b"\x3a", b"\x0a", b"\x12", b"\x12"):  # Up through NodeDef to SavedModel.
        raw = tag + varint(len(raw)) + raw
    (model / "saved_model.pb").write_bytes(raw)
    assert_refused(model, "saved_model.pb", "nested too deeply")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda meta: meta.graph_def.node.add(name=b"NoOp"), "two nodes are named"),
        (lambda meta: meta.graph_def.node[0].input.append(b"nowhere"), "not in it"),
        (lambda meta: meta.object_graph_def.nodes[0].children.add(node_id=-1), "not in it"),
        (lambda meta: meta.signature_def[0].MergeFromString(b"\x18\x01"), "more than a key"),
    ],
)
def test_an_ambiguous_graph(model, edit, words):
    with edited_graph(model) as meta:
        edit(meta)
    assert_refused(model, "saved_model.pb", words)


@pytest.mark.parametrize("name", targets.TARGETS)
@pytest.mark.exhaustive
def test_a_short_seeded_fuzz(name):
    """Only our own errors may come out; `make fuzz` is the long, coverage-guided run."""
    rng, (target, seeds) = random.Random(0), targets.TARGETS[name]
    corpus, accepted = [seed for seed in seeds() if len(seed) < 20_000], []
    for _ in range(600):
        data = bytearray(rng.choice(corpus))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(data))
            data[at : at + rng.choice([1, 1, 1, 4])] = rng.randbytes(1)
        accepted.append(target(bytes(data)))
    assert any(accepted) and not all(accepted)
