"""Both forms of the hash give the values that Google's own code gives."""

import random

import pytest

from tf_fingerprint_ext.formats import farmhash

# For each size, what the C++ library gives for that many bytes from `pattern`.
KNOWN = {
    0: 0x9AE16A3B2F90404F,
    1: 0xBEC09CC447469D8B,
    3: 0x9D3AF5BC2A33E605,
    4: 0x8A535CD6B80BF13C,
    7: 0xA07498DD2C17DBEC,
    8: 0xF37D9F18129204F6,
    16: 0xE5A811D6198F2D49,
    17: 0x350AE21A12D3D7E9,
    32: 0x6CFB1A7C1C7D8F5C,
    33: 0xD6C8A98ECD42663F,
    64: 0xBBBD8CF9755E51EA,
    65: 0x6166293EF59E97C0,
    128: 0xF9145C1D467AF667,
    129: 0xB0F2CE4287123E58,
    1000: 0xF2C47652CC5E95B5,
    1048646: 0xD9D932364D63EE52,
}


def pattern(size):
    return bytes((i * i + 7 * i + 3) % 251 for i in range(size))


@pytest.fixture(params=["compiled", "python"], autouse=True)
def loop(request, monkeypatch):
    if request.param == "compiled":
        pytest.importorskip("tf_fingerprint_ext.formats._farmhash_blocks")
        assert farmhash._fastest_mix is not farmhash.mix_blocks
    else:
        monkeypatch.setattr(farmhash, "_fastest_mix", farmhash.mix_blocks)


def test_known_values():
    assert {size: farmhash.fingerprint64(pattern(size)) for size in KNOWN} == KNOWN


def test_where_the_parts_are_cut_does_not_matter():
    rng = random.Random(0)
    for size, expected in KNOWN.items():
        data = memoryview(pattern(size))
        cuts = sorted(rng.randint(0, size) for _ in range(4))
        parts = [data[a:b] for a, b in zip([0, *cuts], [*cuts, size], strict=True)]
        assert farmhash.fingerprint64(*parts) == expected


def test_it_agrees_with_tensorflow_at_every_small_size():
    tf, rng = pytest.importorskip("tensorflow"), random.Random(0)
    strings = [rng.randbytes(size) for size in range(300)] + [b"\xff" * 200]
    theirs = [int.from_bytes(row.tobytes(), "little") for row in tf.fingerprint(strings).numpy()]
    assert [farmhash.fingerprint64(string) for string in strings] == theirs
