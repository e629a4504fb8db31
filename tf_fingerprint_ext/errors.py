"""What can go wrong: a problem with a model, and the exceptions that carry problems."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.text import printable, shown_path

RESTORE = "Copy the model again from its source, or export it again."
TRUST_IT = "If you trust it, add --trust, or `trust=True` in Python."


@dataclass(frozen=True)
class Problem:
    """One thing wrong with one file.

    Attributes:
        file: Its name within the model, or "." for the model as a whole.
        kind: For programs. `docs/cli.md` lists the values.
        cause: What is wrong, as the rest of a sentence that begins with the file.
        remedy: What to do about it.
    """

    file: str
    kind: str
    cause: str
    remedy: str = RESTORE

    def __str__(self) -> str:
        subject = "The model" if self.file == "." else self.file
        return printable(f"{subject} {self.cause}. {self.remedy}")

    def to_dict(self) -> dict[str, str]:
        return {"file": self.file, "kind": self.kind, "cause": self.cause, "remedy": self.remedy}


class FingerprintError(Exception):
    """The base of every error. Raised as itself when the work could not be done at all."""


class FingerprintMismatchError(FingerprintError):
    """A check failed: the model is damaged, incomplete, unrecorded or not the expected one.

    Attributes:
        path: The model.
        problems: Each `Problem` that was found.
    """

    def __init__(self, path: str, problems: Iterable[Problem] = ()) -> None:
        self.path = shown_path(path)
        self.problems = tuple(problems)
        super().__init__(summarize(path, self.problems))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.problems)


class NoModelError(FingerprintError):
    """The path is sound, but it is not one model."""

    def __init__(self, path: str, what: str, remedy: str = "", verb: str = "is") -> None:
        super().__init__(shown_path(path), what, remedy, verb)
        self.reason = what if verb == "is" else f"{verb} {what}"

    def __str__(self) -> str:
        path, what, remedy, verb = self.args
        return printable(f"{path} {verb} {what}. {remedy}".rstrip())


class UsageError(FingerprintError, ValueError):
    """An argument or setting has a value that means nothing."""


class MissingTensorFlowError(FingerprintError, ImportError):
    """The call needs TensorFlow, Keras or LiteRT, which is absent or cannot be imported."""


class StorageError(FingerprintError):
    """A disk or a store failed us. It says nothing about the model."""


class AlreadyExistsError(StorageError):
    """A write that must not replace a file found one there."""


class MalformedError(FingerprintError):
    """A reader met bytes that it cannot accept. The caller knows the file and names it."""

    kind, verdict, remedy = "corrupt", "is corrupt", RESTORE

    def problem(self, file: str, remedy: str = "") -> Problem:
        return Problem(file, self.kind, f"{self.verdict}: {self}", remedy or self.remedy)


class ChecksumError(MalformedError):
    kind, verdict = "changed", "has changed"


class UnsupportedError(MalformedError):
    """The file may be sound, but it holds something that no ID could cover."""

    kind, verdict = "unsupported", "is refused"
    remedy = "Keras writes no such file. If you trust it, load the model and save it again."


class LimitError(MalformedError):
    """A file holds or claims more than `limits` allows."""

    kind, verdict = "limit", "is refused"
    remedy = "No real model comes near this limit, so suspect damage and copy the model again."

    def __init__(self, what: str, limit: int) -> None:
        super().__init__(f"{what} is past the limit of {limit:,}")


class ProblemError(FingerprintError):
    """Carries a problem out of code that cannot go on, to the caller that collects problems."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem


@contextlib.contextmanager
def problems_raised(path: str, file: str = ".") -> Iterator[None]:
    """Turns the internal errors that carry a problem into the public one."""
    try:
        yield
    except ProblemError as error:
        raise FingerprintMismatchError(path, [error.problem]) from None
    except MalformedError as error:
        raise FingerprintMismatchError(path, [error.problem(file)]) from None


def summarize(path: str, problems: tuple[Problem, ...], most: int = 20) -> str:
    lines = [f"The model at {printable(path)} failed its check:"]
    lines += [f"  {problem}" for problem in problems[:most]]
    if len(problems) > most:
        lines.append(f"  ... and {len(problems) - most:,} more.")
    return "\n".join(lines)


class IdMovedError(FingerprintError):
    """The reproducible form of a model would be another model."""
