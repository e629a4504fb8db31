"""The lines of a text asset."""

import random
from collections import Counter

import pytest

import tf_fingerprint_ext as tfe
from tests.comparison.stores import write
from tf_fingerprint_ext.comparison.lines import line_changes
from tf_fingerprint_ext.support import limits


def compared(folder, old, new):
    sides = zip(("old", "new"), (old, new), strict=True)
    return tfe.diff(*(write(folder / name, files={"assets/v.txt": text}) for name, text in sides))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"a\nb\n", b"a\nb\nc\n", "1 line added ('c'), 0 removed, 0 moved"),
        (b"a\nb\nc\n", b"b\na\nc\n", "0 lines added, 0 removed, 2 moved"),
        (b"a\nb\nc\n", b"b\nc", "0 lines added, 1 removed ('a'), 2 moved"),
        (b"", b"a\nb\nc\nd\n", "4 lines added ('a', 'b', 'c', ...), 0 removed, 0 moved"),
        (b"a\n", b"\xe9\x1b\n", r"1 line added ('\xe9\x1b'), 1 removed ('a'), 0 moved"),
        (b"a\nb\n", b"a\r\nb", "only line endings differ"),
    ],
)
def test_the_report(tmp_path, old, new, words):
    assert str(compared(tmp_path, old, new)).endswith(f"bytes; {words}")


@pytest.mark.parametrize("new", [b"a\0b\n", b"a\nb\nc\nd\n"], ids=["binary", "past the limit"])
def test_other_files_only_change(tmp_path, monkeypatch, new):
    monkeypatch.setattr(limits, "ASSET_LINES", 3)
    found = compared(tmp_path, b"a\n", new)
    assert found.changed == ("assets",) and not found.lines


def test_counts_agree_with_plain_counting_wherever_blocks_end():
    rng = random.Random(1)

    def reader(lines):
        text, step = b"".join(line + b"\r\n" for line in lines), rng.randint(1, 9)
        return lambda: (text[at : at + step] for at in range(0, len(text), step))

    for _ in range(300):
        old, new = (rng.choices([b"", b"a", b"bb", b"ccc"], k=rng.randrange(9)) for _ in "12")
        found = line_changes("v", reader(old), reader(new))
        stayed = sum(a == b for a, b in zip(old, new, strict=False))
        assert found.added == (Counter(new) - Counter(old)).total()
        assert found.removed == (Counter(old) - Counter(new)).total()
        assert found.moved == (Counter(old) & Counter(new)).total() - stayed
