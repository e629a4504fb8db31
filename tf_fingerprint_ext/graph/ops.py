"""Named groups of ops. `op_table` classes every op, and `scheme/` keeps its own frozen lists."""

ARGUMENT = b"<argument>"  # The op of the node that stands for a function's argument.

CALLS = frozenset({b"PartitionedCall", b"StatefulPartitionedCall"})  # It decides IDs: frozen.
BRANCHES = frozenset({b"If", b"StatelessIf", b"Case", b"StatelessCase"})
LOOPS = frozenset({b"While", b"StatelessWhile"})
# TensorFlow picks between these by whether the callee has state.
STATE_TWINS = (CALLS, {b"StatelessIf", b"If"}, LOOPS, {b"StatelessCase", b"Case"})
VARIABLES = frozenset({b"VarHandleOp", b"Variable", b"VariableV2"})

# The ops that do no work of their own.
RELAYS = frozenset({b"Identity", b"NoOp"})  # TensorFlow adds these around each call.
CALLING = RELAYS | CALLS | {ARGUMENT}  # Inlining a call leaves none of these.
FEEDING = RELAYS | {ARGUMENT, b"Const", b"ReadVariableOp"}
IDLE = FEEDING | {b"Placeholder", b"VarHandleOp"}
# In a TF2 model's top-level graph, these only repeat what the object graph says.
GENERATED = IDLE | CALLS | {b"AssignVariableOp", b"HashTableV2", b"MutableHashTableV2"}

# How an op or a layer can reach outside its model.
FILE_READ, FILE_WRITE = "file-read", "file-write"
PYTHON, NETWORK, UNKNOWN_OP = "python", "network", "unknown-op"
EFFECT_KINDS = (FILE_READ, FILE_WRITE, PYTHON, NETWORK, UNKNOWN_OP)
