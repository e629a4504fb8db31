"""What a proof of equivalence finds."""

from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.text import printable


@dataclass(frozen=True)
class SignatureProof:
    """The verdict on one signature of the old model.

    Attributes:
        tags: The tags of its MetaGraph.
        key: The signature's key.
        proved: Whether it computes the same in the new model.
        reason: If not, where the graphs part.
        caveat: Why the results of a proved signature may still differ.
    """

    tags: tuple[str, ...]
    key: str
    proved: bool
    reason: str = ""
    caveat: str = ""

    def __bool__(self) -> bool:
        return self.proved

    def __str__(self) -> str:
        verdict = "proved equivalent" if self.proved else f"not proved: {self.reason}"
        caveat = f", but {self.caveat}" if self.caveat else ""
        return printable(f"{self.key} [{','.join(self.tags)}]: {verdict}{caveat}")

    def to_dict(self) -> dict[str, Any]:
        return {
            "tags": list(self.tags),
            "key": self.key,
            "proved": self.proved,
            "reason": self.reason,
            "caveat": self.caveat,
        }


@dataclass(frozen=True)
class Equivalence:
    """True only if the old model has a signature, and all are proved.

    Attributes:
        signatures: The verdict on each signature of the old model.
    """

    signatures: tuple[SignatureProof, ...]

    def __bool__(self) -> bool:
        return bool(self.signatures) and all(self.signatures)

    def __str__(self) -> str:
        if not self.signatures:
            return "not proved: the old model has no signature"
        return "\n".join(map(str, self.signatures))

    def to_dict(self) -> dict[str, Any]:
        return {"equivalent": bool(self), "signatures": [s.to_dict() for s in self.signatures]}
