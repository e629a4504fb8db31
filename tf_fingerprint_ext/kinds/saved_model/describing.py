"""Describes a SavedModel for `show`: what it takes and gives, and the ops that it runs."""

import math
import struct
from collections.abc import Iterator, Sequence

from tf_fingerprint_ext.formats import dtypes, saved_model, wire
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.models.model import Model, Summary, TensorSpec
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.object_tree import concrete_functions
from tf_fingerprint_ext.scheme.signatures import callable_signatures
from tf_fingerprint_ext.text import printable

_DEFAULT_SIGNATURE = b"serving_default"
_VARIABLE = b"/.ATTRIBUTES/VARIABLE_VALUE"
# Other strings hold names and paths, which a rebuild changes.
_TELLING_STRINGS = (b"data_format", b"equation", b"padding")


def summarize(model: Model) -> Summary:
    """The inputs and outputs are those of the default signature, or else of the first."""
    served = (form for form in model.forms if b"serve" in saved_model.tags(form.meta))
    form = next(served, model.forms[0])
    signatures = callable_signatures(form.meta)
    first = next(iter(signatures.values()), view.SignatureDef())
    signature = signatures.get(_DEFAULT_SIGNATURE, first)
    # The contents of a table are weights, but no library counts them as parameters.
    keys = (k for k in model.computes_with() if _VARIABLE in k or b"/.ATTRIBUTES/" not in k)
    return Summary(
        sum(math.prod(model.tensors[key].shape) for key in keys),
        "TensorFlow",
        printable(form.meta.meta_info_def.tensorflow_version) or None,
        _specs(signature.inputs),
        _specs(signature.outputs),
    )


def _specs(entries: Sequence[view.TensorInfoEntry]) -> tuple[TensorSpec, ...]:
    specs = []
    for key, info in wire.as_map(entries).items():
        is_composite = info.HasField("composite_tensor")  # Only its components have these.
        dims = None if is_composite else saved_model.dims(info.tensor_shape)
        shape = None if dims is None else tuple(None if size < 0 else size for size in dims)
        dtype = dtypes.name(info.dtype) if info.dtype else None
        specs.append(TensorSpec(key.decode("utf-8", "backslashreplace"), dtype, shape))
    return tuple(specs)


def graph_lines(form: CanonicalForm) -> Iterator[str]:
    yield f"graph {printable(b','.join(saved_model.tags(form.meta)))}"
    for key, signature in callable_signatures(form.meta).items():
        sides = (", ".join(map(str, _specs(s))) for s in (signature.inputs, signature.outputs))
        yield f"signature {printable(key)} ({') -> ('.join(sides)})"
    for node in _working_nodes(form):
        yield f"op {printable(node.op)} {' '.join(_options(node))}".rstrip()


def _working_nodes(form: CanonicalForm) -> Iterator[Node]:
    """Roughly from the inputs to the outputs, with each function's nodes at its first call."""
    main, functions = form.code.main, form.code.library.described
    pending = [n for n in main.order if main.by_name or n in main.served or n in main.started]
    seen: set[bytes] = set()

    def call(names: Sequence[bytes]) -> None:
        for name in reversed(names):
            if name in functions and name not in seen:
                seen.add(name)
                pending.extend(functions[name].nodes)

    if not main.served:  # With no signature, only Python can call the model.
        objects = (obj for obj in form.code.tree.order if not obj.serves_saver)
        call([name for obj in objects for name in concrete_functions(obj)])
    while pending:
        node = pending.pop()
        if node.op == b"Const":
            continue
        if node.op not in ops.IDLE and node.op not in ops.CALLS:
            yield node
        values = [attribute.value for _, attribute in sorted(node.label.attributes.items())]
        call([function.name for value in values for function in (value.func, *value.list.func)])


def _options(node: Node) -> Iterator[str]:
    for key, attribute in sorted(node.label.attributes.items()):
        if key.startswith(b"_") or key.startswith(b"seed") or attribute.symbols:
            continue
        value, name = attribute.value, printable(key)
        held = value.WhichOneof("value")
        if held in ("i", "b"):
            yield f"{name}={getattr(value, held)}"
        elif held == "f":
            yield f"{name}={struct.unpack('<f', struct.pack('<I', value.f))[0]:.7g}"
        elif held == "type":
            yield f"{name}={dtypes.name(value.type)}"
        elif value.list.i:
            yield f"{name}={','.join(map(str, value.list.i))}"
        elif key in _TELLING_STRINGS:
            yield f"{name}={printable(value.s)}"
