"""Graph files that would take far more memory than they do disk."""

import sys

import pytest

from tests.support import python
from tf_fingerprint_ext.errors import LimitError
from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.support import limits

# Leaves the process 100 MB more than it has, and prints the class of the error that follows.
WITH_LITTLE_MEMORY = """
import re, resource, sys
from tf_fingerprint_ext.formats import saved_model
data = open(sys.argv[1], "rb").read()
size = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_AS, (size + 10**8, size + 10**8))
try:
    saved_model.read_saved_model(data)
except Exception as error:
    print(type(error).__name__)
"""


def nested(data, *numbers):
    for number in reversed(numbers):
        data = bytes([number << 3 | 2]) + wire.varint(len(data)) + data
    return data


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (nested(b"\x0a\x00" * 101, 2, 2), "number of nodes"),
        (nested(b"\x8a\x00\x80\x00" * 101, 2, 2), "number of nodes"),
        (nested(b"\x7b\x7c" + b"\x0a\x00" * 101, 2, 2), "number of nodes"),
        (nested(b"\x0a\x00" * 51, 2, 2) * 2, "number of nodes"),
        (nested(nested(b"\x1a\x00" * 11, 1) * 10, 2, 2, 2), "number of nodes"),
        (nested(b"\x0a\x00" * 101, 2, 2, 2), "functions, objects"),
        (nested(b"\x0a\x00" * 101, 2, 7), "functions, objects"),
        (b"\x12\x00" * 101, "functions, objects"),
    ],
    ids=["plain", "padded", "group", "two graphs", "in functions", "functions", "objects", "metas"],
)
def test_entries_are_counted_before_they_are_parsed(data, words, monkeypatch):
    monkeypatch.setattr(limits, "GRAPH_NODES", 100)
    with pytest.raises(LimitError, match=words):
        saved_model.read_saved_model(data + b"\xff")  # Parsing would fail on this.


def test_a_graph_at_the_limit_is_read(monkeypatch):
    monkeypatch.setattr(limits, "GRAPH_NODES", 100)
    model = saved_model.read_saved_model(nested(b"\x0a\x00" * 100, 2, 2))
    assert len(model.meta_graphs[0].graph_def.node) == 100


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("field", "count", "error"),
    [
        (b"\x0a\x00", 20_000_000, "LimitError"),
        (b"\x0a\x00", 4_000_000, "MemoryError"),
        (b"\xff\xff", 1_000_000, "MalformedError"),
    ],
)
def test_a_lack_of_memory_is_told_from_damage(field, count, error, tmp_path):
    (tmp_path / "graph").write_bytes(nested(field * count, 2, 2))
    assert python(WITH_LITTLE_MEMORY, tmp_path / "graph").strip() == error
