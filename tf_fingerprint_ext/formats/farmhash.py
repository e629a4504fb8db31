"""Google's FarmHash Fingerprint64, from which TensorFlow makes its five hashes.

We depend on no library for it. The two that exist, `cityhash` and `pyfarmhash`, install different
modules under one name, so that each breaks the other's users, and both often need a compiler.
"""

import importlib
import struct
from collections.abc import Callable, Iterator

State = tuple[int, int, int, int, int, int, int]

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_SEED = 81
_BLOCK = 64
_RUN = 2**20  # The most bytes that are copied at a time.


def fingerprint64(*parts: bytes | memoryview) -> int:
    """The hash of the parts' bytes, one after another. Large parts are never joined."""
    size = sum(map(len, parts))
    if size <= _BLOCK:
        return _short(b"".join(parts))
    y = _SEED * _K1 + 113 & _MASK
    x = _SEED * _K2 + int.from_bytes(b"".join(part[:8] for part in parts)[:8], "little") & _MASK
    state = (x, y, _shift_mix(y * _K2 + 113) * _K2 & _MASK, 0, 0, 0, 0)
    for run in _runs(parts, (size - 1) // _BLOCK * _BLOCK):
        state = _fastest_mix(state, run, _K1, 1)

    # The last 64 bytes are mixed with other constants. They may overlap the block before them.
    x, y, z, v0, v1, w0, w1 = state
    factor = _K1 + ((z & 0xFF) << 1)
    w0 += (size - 1) % _BLOCK
    state = (x, y, z, v0 + w0 & _MASK, v1, v0 + 2 * w0 & _MASK, w1)
    last = b"".join(part[-_BLOCK:] for part in parts)[-_BLOCK:]
    x, y, z, v0, v1, w0, w1 = _fastest_mix(state, last, factor, 9)
    return _pair(_pair(v0, w0, factor) + _shift_mix(y) * _K0 + z, _pair(v1, w1, factor) + x, factor)


def _runs(parts: tuple[bytes | memoryview, ...], size: int) -> Iterator[bytes]:
    """The first `size` bytes of the parts, in runs of whole blocks."""
    pending = b""
    for part in parts:
        for at in range(0, len(part), _RUN):
            pending += part[at : at + _RUN]
            whole = min(size, len(pending) - len(pending) % _BLOCK)
            yield pending[:whole]
            pending, size = pending[whole:], size - whole


def mix_blocks(state: State, blocks: bytes, factor: int, weight: int) -> State:
    """The inner loop, for an installation that had no compiler for `_farmhash_blocks.c`."""
    x, y, z, v0, v1, w0, w1 = state
    for s0, s1, s2, s3, s4, s5, s6, s7 in struct.iter_unpack("<8Q", blocks):
        next_z = (_rotate(x + y + v0 + s1, 37) * factor ^ w1 * weight) & _MASK
        y = _rotate(y + v1 + s6, 42) * factor + v0 * weight + s5 & _MASK
        x, z = _rotate(z + w0, 33) * factor & _MASK, next_z

        first = v1 * factor + s0
        total = first + s1 + s2
        v0 = total + s3 & _MASK
        v1 = _rotate(z + w0 + first + s3, 21) + _rotate(total, 44) + first & _MASK

        first = x + w1 + s4
        total = first + s5 + s6
        w0 = total + s7 & _MASK
        w1 = _rotate(y + s2 + first + s7, 21) + _rotate(total, 44) + first & _MASK
    return x, y, z, v0, v1, w0, w1


_fastest_mix: Callable[[State, bytes, int, int], State]
try:
    _fastest_mix = importlib.import_module(f"{__package__}._farmhash_blocks").mix_blocks
except ImportError:
    _fastest_mix = mix_blocks


def _short(data: bytes) -> int:
    """Up to 64 bytes. Each range of sizes has a formula of its own."""
    size = len(data)
    factor = _K2 + 2 * size

    def word(at: int, width: int = 8) -> int:
        return int.from_bytes(data[at : at + width], "little")

    if size == 0:
        return _K2
    if size < 4:
        mixed = (data[0] + (data[size // 2] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0
        return _shift_mix(mixed) * _K2 & _MASK
    if size < 8:
        return _pair(size + (word(0, 4) << 3), word(size - 4, 4), factor)
    if size <= 16:
        a, b = word(0) + _K2, word(size - 8)
        return _pair(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    a, b = word(0) * (_K1 if size <= 32 else _K2), word(8)
    c, d = word(size - 8) * factor, word(size - 16) * _K2
    y = _rotate(a + b, 43) + _rotate(c, 30) + d
    z = _pair(y, a + _rotate(b + _K2, 18) + c, factor)
    if size <= 32:
        return z
    e, f = word(16) * factor, word(24)
    g, h = (y + word(size - 32)) * factor, (z + word(size - 24)) * factor
    return _pair(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)


def _rotate(value: int, bits: int) -> int:
    """Rotates the low 64 bits to the right. The caller masks what is left above them."""
    return (value & _MASK) * (2**64 + 1) >> bits


def _shift_mix(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _pair(first: int, second: int, factor: int) -> int:
    mixed = _shift_mix((first ^ second) * factor)
    return _shift_mix((second ^ mixed) * factor) * factor & _MASK
