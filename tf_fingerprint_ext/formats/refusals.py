"""The ways in which the readers of Keras files turn a file down."""

from tf_fingerprint_ext.errors import LimitError, MalformedError, Problem
from tf_fingerprint_ext.support import limits


class UnsupportedError(MalformedError):
    """The file may be sound, but it holds something that no ID could vouch for."""

    kind = "unsupported"

    def problem(self, file: str) -> Problem:
        remedy = "Keras writes no such file. If you trust it, load the model and save it again."
        return Problem(file, self.kind, f"is refused: {self}", remedy)


class ChecksumError(MalformedError):
    kind = "changed"

    def problem(self, file: str) -> Problem:
        return Problem(file, self.kind, f"has changed: {self}")


def check_expansion(expanded: int, stored: int) -> None:
    most = limits.most_expanded(stored)
    if expanded > most:
        raise LimitError("the size in bytes to which it expands", most)
