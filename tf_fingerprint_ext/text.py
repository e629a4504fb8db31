"""Turns names and numbers from a model into text that is safe to print."""

from collections.abc import Iterable, Sequence


def printable(name: str | bytes) -> str:
    """Escapes whatever a terminal or a log would act on instead of showing."""
    text = name.decode("utf-8", "backslashreplace") if isinstance(name, bytes) else name
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quoted(name: str | bytes, most: int = 200) -> str:
    return f"'{printable(name[:most])}{'...' if len(name) > most else ''}'"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def rough_size(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return count(size, "byte")


def some(items: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """Joins the first few items and counts the rest."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + more


def shape_text(dims: Iterable[int] | None) -> str:
    if dims is None:
        return "[...]"
    return "[" + ", ".join("?" if size < 0 else str(size) for size in dims) + "]"


def either(items: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
