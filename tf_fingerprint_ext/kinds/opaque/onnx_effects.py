"""Finds where an ONNX model reaches outside itself. No standard op does."""

from tf_fingerprint_ext.formats import onnx_file
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.graph.ops import FILE_READ, NETWORK, PYTHON, UNKNOWN_OP
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.text import printable

_WHERE = "the ONNX graph"
# The domains of the standard, and those that ONNX Runtime's own optimizers write.
_KNOWN_DOMAINS = (
    *(b"", b"ai.onnx", b"ai.onnx.ml", b"ai.onnx.preview.training"),
    *(b"com.microsoft", b"com.microsoft.nchwc", b"com.ms.internal.nhwc"),
)
_KIND_BY_OP = {
    **dict.fromkeys((b"PyOp", b"PythonOp", b"PythonOpGrad", b"ATen", b"TritonOp"), PYTHON),
    **dict.fromkeys((b"Send", b"Recv", b"AllReduce", b"AllGather", b"AllToAll"), NETWORK),
    **dict.fromkeys((onnx_file.COMPILED_OP, b"Snpe"), UNKNOWN_OP),
}


def effects(window: Window) -> list[Effect]:
    called, defined = onnx_file.ops(window)
    found = outside_reads(window)
    for op in called:
        kind = _KIND_BY_OP.get(op.name)
        if kind is None and op.domain not in _KNOWN_DOMAINS and op not in defined:
            kind = UNKNOWN_OP
        if kind:
            name = b"%b.%b" % op if op.domain else op.name
            found.append(Effect(kind, printable(name[:200]), _WHERE))
    return sorted(found)


def outside_reads(window: Window) -> list[Effect]:
    if onnx_file.names_a_source_model(window):
        return [Effect(FILE_READ, "EPContext", _WHERE)]
    return []
