"""What the comparison with one candidate found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Match:
    held: int = 0  # How many of the weights it holds that every source must hold.
    others: int = 0  # How many weights it computes with that the model does not have.
    # For a conversion, the keys of its other constants that the candidate explains.
    traced: frozenset[bytes] = frozenset()
    # And the keys of those that stand where its `Normalization` would, but have other values.
    contradicted: frozenset[bytes] = frozenset()
