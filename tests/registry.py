"""Reads the op registry of the installed TensorFlow.

`python -m tests.registry` prints `comparison/equivalence/registry.py` for it.
"""

import textwrap

import tensorflow as tf  # noqa: F401  It registers the ops.
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session as session

from tf_fingerprint_ext.comparison.equivalence.steps import attribute_text
from tf_fingerprint_ext.effects.op_table import HARMLESS_ATTRIBUTES, HARMLESS_PATHS, OPS, Nature
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

HEAD = '''"""Facts from TensorFlow's op registry. `python -m tests.registry` prints this file.

A word with `=` holds for each op that follows it. `op_defs` reads the tables.
"""
'''


def registered_ops():
    data = session.TF_GetBuffer(session.TF_GetAllOpList())
    return {op.name: op for op in op_def_pb2.OpList.FromString(data).op}


def followed_ops():
    """The ops that can be part of a proof."""
    inside = {op for op, row in OPS.items() if row.nature in (Nature.PURE, Nature.STATEFUL)}
    names = {op.decode() for op in (*inside, *HARMLESS_ATTRIBUTES, *HARMLESS_PATHS)}
    return {n: op for n, op in registered_ops().items() if n in names and not n.startswith("_")}


def default_texts(op):
    values = {
        a.name: view.AttrValue.FromString(a.default_value.SerializeToString()) for a in op.attr
    }
    texts = {key: attribute_text(value) for key, value in values.items()}
    return {key: text for key, text in texts.items() if text is not None}


def output_names(op):
    lengths = [arg.number_attr or arg.type_list_attr for arg in op.output_arg]
    return [f"{a.name}*{n}" if n else a.name for a, n in zip(op.output_arg, lengths, strict=True)]


def table(groups):
    words = [word for head in sorted(groups) for word in (head, *sorted(groups[head]))]
    indent = " " * 4
    options = {"initial_indent": indent, "subsequent_indent": indent, "break_on_hyphens": False}
    return textwrap.fill(" ".join(words), 100, break_long_words=False, **options)


def main():
    defaults, outputs = {}, {}
    for name, op in followed_ops().items():
        if len(op.output_arg) > 1:
            outputs.setdefault("=" + ",".join(output_names(op)), []).append(name)
        for key, text in default_texts(op).items():
            defaults.setdefault(f"{key}={text}", []).append(name)
    print(HEAD)
    print("# The default value of each attribute. A float is given by its bits.")
    print(f'DEFAULTS = b"""\n{table(defaults)}\n"""\n')
    print(
        "# The outputs of each op that has several. `name*N` is a list as long as attribute N says."
    )
    print(f'OUTPUTS = b"""\n{table(outputs)}\n"""')


if __name__ == "__main__":
    main()
