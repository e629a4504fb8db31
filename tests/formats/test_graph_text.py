"""Long strings in a text graph are cut up, so that protobuf's parser needs little memory."""

import random

import pytest
from google.protobuf.text_encoding import CEscape

from tests.support import python
from tf_fingerprint_ext.formats import graph_text

NODE = (
    """node {{ name: "c" op: 'Const' attr {{ key: "v" value {{ s: {0}{1}{0} }} }} }} # it's "{2}"""
)


@pytest.mark.parametrize("quote", ["'", '"'])
def test_they_read_as_they_would_whole(monkeypatch, quote):
    rng = random.Random(0)
    escapes = [CEscape(rng.randbytes(9), False), r"\x41", r"\u00e9", "é#", r"\\", r"\1"]
    text = NODE.format(quote, "".join(rng.choices(escapes, k=20_000)), "x" * 9000).encode()
    in_pieces = graph_text.from_text(text)
    monkeypatch.setattr(graph_text, "_LONG_LINE", 2**40)
    assert in_pieces == graph_text.from_text(text) and len(in_pieces) > 40_000


def test_an_open_string_is_refused():
    with pytest.raises(graph_text.BadTextError):
        graph_text.from_text(b'node { name: "' + b"a" * 20_000 + b"\n}")


def test_it_fits_in_ten_times_its_size():
    code = """
import resource
from tf_fingerprint_ext.formats import graph_text
text = b'node { name: "c" attr { key: "v" value { s: "' + b"\\\\001" * 2**20 + b'" } } }'
graph_text.from_text(b"")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 10 * len(text),) * 2)
print(len(graph_text.from_text(text)) > 2**20)
"""
    assert python(code) == "True\n"
