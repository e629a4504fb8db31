"""What `show` says a model is."""

from dataclasses import asdict, dataclass
from typing import Any

from tf_fingerprint_ext.text import shape_text

_MOST_VERSION_CHARACTERS = 40


@dataclass(frozen=True)
class TensorSpec:
    """An input or an output."""

    name: str
    dtype: str | None  # None if the model does not say.
    shape: tuple[int | None, ...] | None  # None stands for an unknown size, or an unknown rank.

    def __str__(self) -> str:
        if self.dtype is None and self.shape is None:
            return self.name
        dims = None if self.shape is None else (-1 if size is None else size for size in self.shape)
        return f"{self.name}: {self.dtype or ''}{shape_text(dims)}"


@dataclass(frozen=True)
class Summary:
    parameters: int | None  # None if the weights are compiled into an op.
    library: str | None = None  # The one that wrote the model, if the model says.
    version: str | None = None
    inputs: tuple[TensorSpec, ...] = ()
    outputs: tuple[TensorSpec, ...] = ()
    weights_only: bool = False
    # The inputs whose made-up names leave this model's ID alone, but not that of its export.
    generated_inputs: tuple[str, ...] = ()

    @property
    def writer(self) -> str:
        """The library and its version. A file can claim any text for that."""
        version = (self.version or "")[:_MOST_VERSION_CHARACTERS]
        return f"{self.library or ''} {version}".strip()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
