"""Switches off TF32, which GPUs use for float32 by default, and which a CPU cannot match."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Covers the libraries that have been imported, and restores their settings."""
    with contextlib.ExitStack() as stack:
        if tf := sys.modules.get("tensorflow"):
            config = tf.config.experimental
            was_enabled = config.tensor_float_32_execution_enabled()
            stack.callback(config.enable_tensor_float_32_execution, was_enabled)
            config.enable_tensor_float_32_execution(False)
        if jax := sys.modules.get("jax"):
            stack.enter_context(jax.default_matmul_precision("highest"))
        if torch := sys.modules.get("torch"):
            for holder, name, value in _torch_settings(torch.backends):
                stack.callback(setattr, holder, name, getattr(holder, name))
                setattr(holder, name, value)
        yield


def _torch_settings(backends: Any) -> list[tuple[Any, str, object]]:
    if hasattr(backends.cudnn, "conv"):  # From PyTorch 2.9 on.
        holders = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn
        return [(holder, "fp32_precision", "ieee") for holder in holders]
    return [(holder, "allow_tf32", False) for holder in (backends.cuda.matmul, backends.cudnn)]
