"""Joins CRC-32Cs, so that the blocks of a tensor can be summed in any order."""

import functools

_POLYNOMIAL = 0x82F63B78  # Bit 31 is the coefficient of 1.
_ONE, _X_TO_THE_8 = 1 << 31, 1 << 23


def _multiply(a: int, b: int) -> int:
    product = 0
    for bit in range(31, -1, -1):
        if a >> bit & 1:
            product ^= b
        b = b >> 1 ^ (_POLYNOMIAL if b & 1 else 0)
    return product


@functools.lru_cache(maxsize=4096)
def _shift_by(size: int) -> int:
    if size < 2:
        return _X_TO_THE_8 if size else _ONE
    half = _shift_by(size // 2)
    return _multiply(_multiply(half, half), _shift_by(size % 2))


def join_crcs(first: int, second: int, second_size: int) -> int:
    """The CRC of two runs of bytes together. Given that in place of `second`, it gives `second`."""
    return (_multiply(_shift_by(second_size), first) if first else 0) ^ second
