"""Turns names and numbers from a model into text that is safe to print."""

import re
from collections.abc import Iterable, Sequence

# People paste URLs unescaped, and clients accept most of them. So a space does not end a URL here,
# and a password may hold any character. In doubt we hide too much.
_USER = r"://[^\n/:?]{0,9999}:(?![0-9]{1,5}[/?]| )"  # Not the colon of a port or of a sentence.
_PASSWORD = re.compile(
    _USER
    + r"[^\n?@]{0,9999}@"  # Up to the first "@",
    + r"(?:[^\n?/]{0,9999}@)?"  # on to the last one before a slash,
    + r"(?:[^\s?]{0,9999}@)?"  # and on to the last one before a space.
)
# What follows the "?" is the rest of a password, or a query that holds an "@".
_PASSWORD_OR_QUERY = re.compile(_USER + r"[^\n?@]{0,9999}\?[^\n@]{0,9999}@")
# On the web, a user's name may be a token.
_WEB_USER = re.compile(r"(https?)://[^\n/?]{1,9999}@", re.IGNORECASE)
_QUERY = re.compile(r"(://[^\n?]{0,9999}\?)\S*[^\s.,:;)'\"`]")


def without_secrets(text: str) -> str:
    """Hides the password and the query of each URL in a text. A signed URL is a credential."""
    if "://" not in text:
        return text
    text = _PASSWORD.sub("://***@", text)
    text = _PASSWORD_OR_QUERY.sub("://***?***", text)
    text = _WEB_USER.sub(r"\1://***@", text)
    return _QUERY.sub(r"\1***", text)


def shown_path(path: str) -> str:
    """For text that is just a path or a URL, whose query may then hold spaces too."""
    path = without_secrets(path)
    address, mark, _ = path.partition("?")
    return f"{address}?***" if mark and "://" in address else path


def printable(name: str | bytes) -> str:
    """Hides secrets, and escapes whatever a terminal or a log would act on instead of showing."""
    text = name.decode("utf-8", "backslashreplace") if isinstance(name, bytes) else name
    text = without_secrets(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quoted(name: str | bytes, most: int = 200) -> str:
    if isinstance(name, str):
        name = without_secrets(name)  # A cut could leave a password without its "@".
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
