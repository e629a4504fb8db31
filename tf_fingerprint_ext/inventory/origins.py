"""The result of `origin`. Stored pickles name its classes by this module."""

from dataclasses import asdict, dataclass
from typing import Any

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.inventory.results import Skipped


@dataclass(frozen=True)
class Candidate:
    path: str
    fingerprint: Fingerprint | None = None  # None if it could not be read.
    held: int = 0  # How many of the model's weights it holds.
    others: int = 0  # How many weights it computes with that the model does not have.
    problems: tuple[Problem, ...] = ()
    storage_failed: bool = False

    def to_dict(self) -> dict[str, Any]:
        found = self.fingerprint
        return {
            "path": self.path,
            "id": found.id if found else None,
            "kind": found.kind if found else None,
            "held": self.held,
            "others": self.others,
            "problems": [problem.to_dict() for problem in self.problems],
            "storage_failed": self.storage_failed,
        }


@dataclass(frozen=True)
class Origin:
    """The outcome of `origin`. It is true only if a candidate holds all of the weights.

    Attributes:
        path: The model whose origin was sought.
        fingerprint: Its fingerprint.
        weights: How many weights it computes with.
        candidates: The models that it was compared with, the best first.
        skipped: What was found among the candidates, and was not read.
        converted: Whether it is a conversion. Then "holds" means "is consistent with, within
            rounding".
        unchecked: How many more constants a conversion has, which no candidate explains.
        tied: The sources that a conversion cannot tell apart, if several.
    """

    path: str
    fingerprint: Fingerprint
    weights: int
    candidates: tuple[Candidate, ...]
    skipped: tuple[Skipped, ...] = ()
    converted: bool = False
    unchecked: int = 0
    tied: tuple[str, ...] = ()

    @property
    def best(self) -> str | None:
        """The path of the first candidate, unless it holds none of the weights."""
        return next((candidate.path for candidate in self.candidates if candidate.held), None)

    @property
    def ok(self) -> bool:
        return any(candidate.held == self.weights for candidate in self.candidates)

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "path": self.path,
            "id": self.fingerprint.id,
            "pin": self.fingerprint.pin,
            "weights": self.weights,
            "best": self.best,
            "converted": self.converted,
            "unchecked": self.unchecked,
            "tied": list(self.tied),
            "candidates": [candidate.to_dict() for candidate in self.candidates],
            "skipped": [asdict(skipped) for skipped in self.skipped],
        }
