"""What `show` says a model is."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class TensorSpec:
    """An input or an output."""

    name: str
    dtype: str
    shape: tuple[int | None, ...] | None  # None stands for an unknown size, or an unknown rank.


@dataclass(frozen=True)
class Summary:
    parameters: int
    library: str | None = None  # The one that wrote the model, if the model says.
    version: str | None = None
    inputs: tuple[TensorSpec, ...] = ()
    outputs: tuple[TensorSpec, ...] = ()
    weights_only: bool = False

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
