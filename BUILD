# Written by `make generate` from the imports in the source.
load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

filegroup(
    name = "protos",
    srcs = glob(["protos/*.proto"]),
    visibility = ["//visibility:public"],
)

filegroup(
    name = "released_models",
    testonly = True,
    srcs = glob(["tests/releases/**"]),
)

py_library(
    name = "tf_fingerprint_ext",
    srcs = ["tf_fingerprint_ext/__init__.py"],
    visibility = ["//visibility:public"],
    deps = [
        ":comparison.changes",
        ":comparison.models",
        ":errors",
        ":fingerprint",
        ":integration.flag",
        ":integration.hooks",
        ":integration.tracking",
        ":integration.wrappers",
        ":inventory.scanning",
        ":model",
        ":recorded",
        ":recording",
        ":verification",
    ],
)

py_binary(
    name = "tf-fingerprint",
    srcs = ["tf_fingerprint_ext/__main__.py"],
    main = "tf_fingerprint_ext/__main__.py",
    visibility = ["//visibility:public"],
    deps = [":cli.main"],
)

py_library(
    name = "audit",
    srcs = ["tf_fingerprint_ext/audit.py"],
    deps = [
        ":contents",
        ":damage",
        ":errors",
        ":fingerprint",
        ":formats.layout",
        ":formats.record",
        ":formats.storage",
        ":model",
        ":recorded",
        ":text",
    ],
)

py_library(
    name = "cli.commands",
    srcs = ["tf_fingerprint_ext/cli/commands.py"],
    deps = [
        ":cli.output",
        ":comparison.models",
        ":errors",
        ":fingerprint",
        ":locating",
        ":model",
        ":notes",
        ":recorded",
        ":recording",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "cli.main",
    srcs = ["tf_fingerprint_ext/cli/main.py"],
    deps = [
        ":cli.commands",
        ":cli.output",
        ":cli.scan_command",
        ":errors",
    ],
)

py_library(
    name = "cli.output",
    srcs = ["tf_fingerprint_ext/cli/output.py"],
    deps = [
        ":digests.content",
        ":pypi.rich",
        ":text",
    ],
)

py_library(
    name = "cli.scan_command",
    srcs = ["tf_fingerprint_ext/cli/scan_command.py"],
    deps = [
        ":cli.commands",
        ":cli.output",
        ":inventory.locking",
        ":inventory.relations",
        ":inventory.scanning",
        ":text",
    ],
)

py_library(
    name = "collector",
    srcs = ["tf_fingerprint_ext/collector.py"],
)

py_library(
    name = "comparison.captures",
    srcs = ["tf_fingerprint_ext/comparison/captures.py"],
    deps = [
        ":comparison.values",
        ":digests.object_tree",
        ":digests.program",
        ":text",
    ],
)

py_library(
    name = "comparison.changes",
    srcs = ["tf_fingerprint_ext/comparison/changes.py"],
    deps = [
        ":fingerprint",
        ":text",
    ],
)

py_library(
    name = "comparison.findings",
    srcs = ["tf_fingerprint_ext/comparison/findings.py"],
    deps = [":comparison.changes"],
)

py_library(
    name = "comparison.graphs",
    srcs = ["tf_fingerprint_ext/comparison/graphs.py"],
    deps = [
        ":comparison.findings",
        ":comparison.matching",
        ":comparison.values",
        ":digests.functions",
        ":digests.graph",
        ":digests.labels",
        ":digests.rules",
        ":formats.saved_model",
        ":text",
    ],
)

py_library(
    name = "comparison.matching",
    srcs = ["tf_fingerprint_ext/comparison/matching.py"],
    deps = [
        ":digests.functions",
        ":digests.graph",
        ":digests.labels",
        ":formats.saved_model",
    ],
)

py_library(
    name = "comparison.models",
    srcs = ["tf_fingerprint_ext/comparison/models.py"],
    deps = [
        ":collector",
        ":comparison.changes",
        ":comparison.findings",
        ":comparison.objects",
        ":comparison.program",
        ":comparison.signatures",
        ":comparison.stored",
        ":digests.identity",
        ":digests.meta_graph",
        ":digests.weights",
        ":errors",
        ":fingerprint",
        ":formats.layout",
        ":formats.record",
        ":formats.saved_model",
        ":locating",
        ":model",
        ":recorded",
    ],
)

py_library(
    name = "comparison.objects",
    srcs = ["tf_fingerprint_ext/comparison/objects.py"],
    deps = [
        ":comparison.changes",
        ":comparison.renaming",
        ":comparison.values",
        ":digests.meta_graph",
        ":digests.object_tree",
        ":digests.objects",
        ":encoding",
        ":formats.saved_model",
        ":text",
    ],
)

py_library(
    name = "comparison.program",
    srcs = ["tf_fingerprint_ext/comparison/program.py"],
    deps = [
        ":comparison.captures",
        ":comparison.findings",
        ":comparison.graphs",
        ":digests.functions",
        ":digests.graph",
        ":digests.labels",
        ":digests.main_graph",
        ":digests.object_tree",
        ":digests.program",
        ":text",
    ],
)

py_library(
    name = "comparison.renaming",
    srcs = ["tf_fingerprint_ext/comparison/renaming.py"],
)

py_library(
    name = "comparison.signatures",
    srcs = ["tf_fingerprint_ext/comparison/signatures.py"],
    deps = [
        ":comparison.changes",
        ":comparison.renaming",
        ":comparison.values",
        ":digests.signatures",
        ":encoding",
        ":formats.dtypes",
        ":formats.saved_model",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
        ":text",
    ],
)

py_library(
    name = "comparison.stored",
    srcs = ["tf_fingerprint_ext/comparison/stored.py"],
    deps = [
        ":comparison.changes",
        ":comparison.renaming",
        ":comparison.values",
        ":formats.record",
        ":text",
    ],
)

py_library(
    name = "comparison.values",
    srcs = ["tf_fingerprint_ext/comparison/values.py"],
    deps = [
        ":formats.dtypes",
        ":formats.saved_model",
        ":limits",
        ":protos.saved_model_view_pb2",
        ":text",
    ],
)

py_library(
    name = "contents",
    srcs = ["tf_fingerprint_ext/contents.py"],
    deps = [
        ":damage",
        ":digests.content",
        ":digests.identity",
        ":digests.native",
        ":digests.weights",
        ":errors",
        ":formats.bundle",
        ":formats.layout",
        ":formats.pieces",
        ":formats.record",
        ":formats.storage",
        ":limits",
        ":text",
    ],
)

py_library(
    name = "damage",
    srcs = ["tf_fingerprint_ext/damage.py"],
    deps = [
        ":digests.content",
        ":errors",
        ":formats.record",
        ":formats.storage",
        ":text",
    ],
)

py_library(
    name = "digests.checkpoint_map",
    srcs = ["tf_fingerprint_ext/digests/checkpoint_map.py"],
    deps = [
        ":digests.object_tree",
        ":encoding",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
    ],
)

py_library(
    name = "digests.content",
    srcs = ["tf_fingerprint_ext/digests/content.py"],
    deps = [
        ":encoding",
        ":errors",
        ":formats.slices",
        ":formats.storage",
        ":text",
    ],
)

py_library(
    name = "digests.functions",
    srcs = ["tf_fingerprint_ext/digests/functions.py"],
    deps = [
        ":digests.graph",
        ":digests.labels",
        ":encoding",
        ":errors",
        ":formats.saved_model",
        ":formats.wire",
        ":limits",
        ":protos.saved_model_view_pb2",
        ":text",
    ],
)

py_library(
    name = "digests.graph",
    srcs = ["tf_fingerprint_ext/digests/graph.py"],
    deps = [
        ":digests.labels",
        ":digests.rules",
        ":encoding",
        ":errors",
        ":formats.dtypes",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
        ":text",
    ],
)

py_library(
    name = "digests.identity",
    srcs = ["tf_fingerprint_ext/digests/identity.py"],
    deps = [
        ":encoding",
        ":fingerprint",
        ":formats.layout",
        ":formats.record",
    ],
)

py_library(
    name = "digests.labels",
    srcs = ["tf_fingerprint_ext/digests/labels.py"],
    deps = [
        ":digests.rules",
        ":encoding",
        ":errors",
        ":formats.saved_model",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
        ":text",
    ],
)

py_library(
    name = "digests.main_graph",
    srcs = ["tf_fingerprint_ext/digests/main_graph.py"],
    deps = [
        ":digests.functions",
        ":digests.graph",
        ":digests.rules",
        ":encoding",
        ":formats.saved_model",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
    ],
)

py_library(
    name = "digests.meta_graph",
    srcs = ["tf_fingerprint_ext/digests/meta_graph.py"],
    deps = [
        ":digests.checkpoint_map",
        ":digests.functions",
        ":digests.graph",
        ":digests.main_graph",
        ":digests.object_tree",
        ":digests.objects",
        ":digests.program",
        ":digests.signatures",
        ":encoding",
        ":fingerprint",
        ":formats.saved_model",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
    ],
)

py_library(
    name = "digests.native",
    srcs = ["tf_fingerprint_ext/digests/native.py"],
    deps = [
        ":fingerprint",
        ":formats.dtypes",
        ":formats.saved_model",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
        ":pypi.cityhash",
        ":pypi.protobuf",
    ],
)

py_library(
    name = "digests.object_tree",
    srcs = ["tf_fingerprint_ext/digests/object_tree.py"],
    deps = [
        ":encoding",
        ":errors",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
        ":text",
    ],
)

py_library(
    name = "digests.objects",
    srcs = ["tf_fingerprint_ext/digests/objects.py"],
    deps = [
        ":digests.checkpoint_map",
        ":digests.graph",
        ":digests.object_tree",
        ":digests.program",
        ":digests.rules",
        ":encoding",
        ":formats.saved_model",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
    ],
)

py_library(
    name = "digests.program",
    srcs = ["tf_fingerprint_ext/digests/program.py"],
    deps = [
        ":digests.functions",
        ":digests.graph",
        ":digests.labels",
        ":digests.main_graph",
        ":digests.object_tree",
        ":digests.structures",
        ":encoding",
        ":errors",
        ":formats.saved_model",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
    ],
)

py_library(
    name = "digests.roles",
    srcs = ["tf_fingerprint_ext/digests/roles.py"],
    deps = [
        ":digests.checkpoint_map",
        ":digests.functions",
        ":digests.graph",
        ":digests.object_tree",
        ":digests.program",
        ":formats.bundle",
        ":formats.record",
        ":formats.saved_model",
    ],
)

py_library(
    name = "digests.rules",
    srcs = ["tf_fingerprint_ext/digests/rules.py"],
)

py_library(
    name = "digests.signatures",
    srcs = ["tf_fingerprint_ext/digests/signatures.py"],
    deps = [
        ":digests.structures",
        ":encoding",
        ":formats.saved_model",
        ":formats.wire",
        ":protos.saved_model_view_pb2",
    ],
)

py_library(
    name = "digests.structures",
    srcs = ["tf_fingerprint_ext/digests/structures.py"],
    deps = [
        ":formats.wire",
        ":protos.saved_model_view_pb2",
    ],
)

py_library(
    name = "digests.weights",
    srcs = ["tf_fingerprint_ext/digests/weights.py"],
    deps = [
        ":digests.content",
        ":encoding",
        ":errors",
        ":formats.bundle",
        ":formats.dtypes",
        ":formats.record",
        ":formats.slices",
        ":formats.storage",
        ":text",
    ],
)

py_library(
    name = "encoding",
    srcs = ["tf_fingerprint_ext/encoding.py"],
    deps = [":pypi.blake3"],
)

py_library(
    name = "errors",
    srcs = ["tf_fingerprint_ext/errors.py"],
    deps = [":text"],
)

py_library(
    name = "fingerprint",
    srcs = ["tf_fingerprint_ext/fingerprint.py"],
    deps = [
        ":errors",
        ":text",
    ],
)

py_library(
    name = "formats.bundle",
    srcs = ["tf_fingerprint_ext/formats/bundle.py"],
    deps = [
        ":errors",
        ":formats.dtypes",
        ":formats.layout",
        ":formats.table",
        ":formats.wire",
        ":limits",
        ":protos.saved_model_view_pb2",
        ":text",
    ],
)

py_library(
    name = "formats.dtypes",
    srcs = ["tf_fingerprint_ext/formats/dtypes.py"],
)

py_library(
    name = "formats.layout",
    srcs = ["tf_fingerprint_ext/formats/layout.py"],
)

py_library(
    name = "formats.lockfile",
    srcs = ["tf_fingerprint_ext/formats/lockfile.py"],
    deps = [
        ":errors",
        ":fingerprint",
        ":text",
    ],
)

py_library(
    name = "formats.pieces",
    srcs = ["tf_fingerprint_ext/formats/pieces.py"],
    deps = [
        ":errors",
        ":formats.bundle",
        ":formats.dtypes",
        ":formats.storage",
        ":formats.table",
        ":formats.wire",
    ],
)

py_library(
    name = "formats.record",
    srcs = ["tf_fingerprint_ext/formats/record.py"],
    deps = [
        ":encoding",
        ":errors",
        ":fingerprint",
        ":formats.layout",
        ":formats.wire",
        ":protos.record_pb2",
        ":text",
    ],
)

py_library(
    name = "formats.saved_model",
    srcs = ["tf_fingerprint_ext/formats/saved_model.py"],
    deps = [
        ":errors",
        ":formats.wire",
        ":limits",
        ":protos.saved_model_view_pb2",
    ],
)

py_library(
    name = "formats.slices",
    srcs = ["tf_fingerprint_ext/formats/slices.py"],
    deps = [
        ":formats.bundle",
        ":formats.dtypes",
        ":formats.pieces",
        ":formats.storage",
        ":formats.wire",
    ],
)

py_library(
    name = "formats.storage",
    srcs = ["tf_fingerprint_ext/formats/storage.py"],
    deps = [
        ":errors",
        ":formats.layout",
        ":limits",
        ":text",
    ],
)

py_library(
    name = "formats.table",
    srcs = ["tf_fingerprint_ext/formats/table.py"],
    deps = [
        ":errors",
        ":formats.wire",
        ":limits",
        ":pypi.cramjam",
        ":pypi.google_crc32c",
    ],
)

py_library(
    name = "formats.wire",
    srcs = ["tf_fingerprint_ext/formats/wire.py"],
    deps = [
        ":errors",
        ":pypi.protobuf",
    ],
)

py_library(
    name = "integration.flag",
    srcs = ["tf_fingerprint_ext/integration/flag.py"],
    deps = [
        ":errors",
        ":pypi.absl_py",
        ":text",
    ],
)

py_library(
    name = "integration.gate",
    srcs = ["tf_fingerprint_ext/integration/gate.py"],
    deps = [
        ":errors",
        ":fingerprint",
        ":formats.layout",
        ":formats.storage",
        ":integration.flag",
        ":integration.runtime",
        ":locating",
        ":pypi.absl_py",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "integration.guards",
    srcs = ["tf_fingerprint_ext/integration/guards.py"],
    deps = [
        ":errors",
        ":fingerprint",
        ":formats.layout",
        ":formats.storage",
        ":integration.flag",
        ":integration.gate",
        ":integration.runtime",
        ":integration.tracking",
        ":locating",
        ":model",
        ":notes",
        ":pypi.absl_py",
        ":recording",
        ":text",
    ],
)

py_library(
    name = "integration.hooks",
    srcs = ["tf_fingerprint_ext/integration/hooks.py"],
    deps = [
        ":errors",
        ":integration.flag",
        ":integration.gate",
        ":integration.guards",
        ":integration.runtime",
        ":integration.tracking",
        ":pypi.absl_py",
        ":pypi.wrapt",
    ],
)

py_library(
    name = "integration.remote",
    srcs = ["tf_fingerprint_ext/integration/remote.py"],
    deps = [
        ":errors",
        ":formats.storage",
        ":integration.runtime",
        ":text",
    ],
)

py_library(
    name = "integration.runtime",
    srcs = ["tf_fingerprint_ext/integration/runtime.py"],
    deps = [
        ":errors",
        ":pypi.absl_py",
    ],
)

py_library(
    name = "integration.text_graph",
    srcs = ["tf_fingerprint_ext/integration/text_graph.py"],
    deps = [
        ":errors",
        ":integration.runtime",
        ":pypi.protobuf",
    ],
)

py_library(
    name = "integration.tracking",
    srcs = ["tf_fingerprint_ext/integration/tracking.py"],
    deps = [":fingerprint"],
)

py_library(
    name = "integration.wrappers",
    srcs = ["tf_fingerprint_ext/integration/wrappers.py"],
    deps = [
        ":fingerprint",
        ":integration.guards",
        ":integration.runtime",
        ":locating",
        ":verification",
    ],
)

py_library(
    name = "inventory.locking",
    srcs = ["tf_fingerprint_ext/inventory/locking.py"],
    deps = [
        ":errors",
        ":formats.layout",
        ":formats.lockfile",
        ":formats.storage",
        ":inventory.scanning",
        ":limits",
        ":locating",
        ":text",
    ],
)

py_library(
    name = "inventory.relations",
    srcs = ["tf_fingerprint_ext/inventory/relations.py"],
    deps = [":inventory.scanning"],
)

py_library(
    name = "inventory.scanning",
    srcs = ["tf_fingerprint_ext/inventory/scanning.py"],
    deps = [
        ":contents",
        ":digests.content",
        ":errors",
        ":fingerprint",
        ":formats.layout",
        ":formats.record",
        ":formats.storage",
        ":locating",
        ":model",
        ":recorded",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "limits",
    srcs = ["tf_fingerprint_ext/limits.py"],
)

py_library(
    name = "locating",
    srcs = ["tf_fingerprint_ext/locating.py"],
    deps = [
        ":errors",
        ":formats.layout",
        ":formats.storage",
        ":integration.remote",
        ":text",
    ],
)

py_library(
    name = "model",
    srcs = ["tf_fingerprint_ext/model.py"],
    deps = [
        ":collector",
        ":contents",
        ":digests.identity",
        ":digests.meta_graph",
        ":digests.roles",
        ":digests.weights",
        ":errors",
        ":fingerprint",
        ":formats.bundle",
        ":formats.dtypes",
        ":formats.layout",
        ":formats.pieces",
        ":formats.record",
        ":formats.saved_model",
        ":formats.storage",
        ":formats.wire",
        ":integration.text_graph",
        ":limits",
        ":locating",
        ":protos.saved_model_view_pb2",
        ":text",
    ],
)

py_library(
    name = "notes",
    srcs = ["tf_fingerprint_ext/notes.py"],
    deps = [
        ":digests.meta_graph",
        ":digests.object_tree",
        ":digests.roles",
        ":digests.rules",
        ":formats.record",
        ":model",
        ":text",
    ],
)

py_library(
    name = "protos.record_pb2",
    srcs = ["tf_fingerprint_ext/protos/record_pb2.py"],
    deps = [":pypi.protobuf"],
)

py_library(
    name = "protos.saved_model_view_pb2",
    srcs = ["tf_fingerprint_ext/protos/saved_model_view_pb2.py"],
    deps = [":pypi.protobuf"],
)

py_library(
    name = "recorded",
    srcs = ["tf_fingerprint_ext/recorded.py"],
    deps = [
        ":damage",
        ":digests.identity",
        ":errors",
        ":fingerprint",
        ":formats.layout",
        ":formats.record",
        ":formats.storage",
        ":limits",
        ":locating",
    ],
)

py_library(
    name = "recording",
    srcs = ["tf_fingerprint_ext/recording.py"],
    deps = [
        ":audit",
        ":collector",
        ":digests.native",
        ":errors",
        ":fingerprint",
        ":formats.layout",
        ":formats.record",
        ":formats.storage",
        ":locating",
        ":model",
    ],
)

py_library(
    name = "text",
    srcs = ["tf_fingerprint_ext/text.py"],
)

py_library(
    name = "verification",
    srcs = ["tf_fingerprint_ext/verification.py"],
    deps = [
        ":audit",
        ":collector",
        ":errors",
        ":fingerprint",
        ":formats.storage",
        ":locating",
        ":model",
        ":recorded",
    ],
)

py_library(
    name = "pypi.absl_py",
)

py_library(
    name = "pypi.blake3",
)

py_library(
    name = "pypi.cityhash",
)

py_library(
    name = "pypi.cramjam",
)

py_library(
    name = "pypi.google_crc32c",
)

py_library(
    name = "pypi.protobuf",
)

py_library(
    name = "pypi.pytest",
)

py_library(
    name = "pypi.rich",
)

py_library(
    name = "pypi.wrapt",
)

py_library(
    name = "tests.conftest",
    testonly = True,
    srcs = ["tests/conftest.py"],
    data = [":released_models"],
    deps = [
        ":pypi.pytest",
        ":tests.support",
    ],
)

py_library(
    name = "tests.support",
    testonly = True,
    srcs = ["tests/support.py"],
    data = [":released_models"],
    deps = [
        ":cli.main",
        ":formats.table",
        ":formats.wire",
        ":protos.record_pb2",
        ":protos.saved_model_view_pb2",
    ],
)

py_library(
    name = "fuzz.targets",
    testonly = True,
    srcs = ["fuzz/targets.py"],
    data = [":released_models"],
    deps = [
        ":comparison.models",
        ":formats.record",
        ":formats.storage",
        ":formats.table",
        ":model",
        ":notes",
        ":protos.record_pb2",
        ":recording",
        ":tests.support",
        ":tf_fingerprint_ext",
        ":verification",
    ],
)

py_test(
    name = "test_cli",
    timeout = "long",
    srcs = [
        "bazel/run_pytest.py",
        "tests/test_cli.py",
    ],
    args = ["tests/test_cli.py"],
    main = "bazel/run_pytest.py",
    deps = [
        ":pypi.pytest",
        ":tests.conftest",
        ":tests.support",
        ":tf_fingerprint_ext",
    ],
)

py_test(
    name = "test_damage",
    timeout = "long",
    srcs = [
        "bazel/run_pytest.py",
        "tests/test_damage.py",
    ],
    args = ["tests/test_damage.py"],
    main = "bazel/run_pytest.py",
    deps = [
        ":digests.content",
        ":formats.record",
        ":pypi.pytest",
        ":tests.conftest",
        ":tests.support",
        ":tf_fingerprint_ext",
    ],
)

py_test(
    name = "test_false_alarms",
    timeout = "long",
    srcs = [
        "bazel/run_pytest.py",
        "tests/test_false_alarms.py",
    ],
    args = ["tests/test_false_alarms.py"],
    main = "bazel/run_pytest.py",
    deps = [
        ":pypi.pytest",
        ":tests.conftest",
        ":tests.support",
        ":tf_fingerprint_ext",
    ],
)

py_test(
    name = "test_limits",
    timeout = "long",
    srcs = [
        "bazel/run_pytest.py",
        "tests/test_limits.py",
    ],
    args = ["tests/test_limits.py"],
    main = "bazel/run_pytest.py",
    deps = [
        ":formats.bundle",
        ":formats.wire",
        ":fuzz.targets",
        ":limits",
        ":protos.saved_model_view_pb2",
        ":pypi.cramjam",
        ":pypi.pytest",
        ":tests.conftest",
        ":tests.support",
        ":tf_fingerprint_ext",
    ],
)

py_test(
    name = "test_public_api",
    timeout = "long",
    srcs = [
        "bazel/run_pytest.py",
        "tests/test_public_api.py",
    ],
    args = ["tests/test_public_api.py"],
    main = "bazel/run_pytest.py",
    deps = [
        ":cli.main",
        ":pypi.pytest",
        ":tests.conftest",
        ":tests.support",
        ":tf_fingerprint_ext",
    ],
)

py_test(
    name = "test_record",
    timeout = "long",
    srcs = [
        "bazel/run_pytest.py",
        "tests/test_record.py",
    ],
    args = ["tests/test_record.py"],
    main = "bazel/run_pytest.py",
    deps = [
        ":formats.record",
        ":protos.record_pb2",
        ":pypi.pytest",
        ":tests.conftest",
        ":tests.support",
        ":tf_fingerprint_ext",
    ],
)

py_test(
    name = "test_releases",
    timeout = "long",
    srcs = [
        "bazel/run_pytest.py",
        "tests/test_releases.py",
    ],
    args = ["tests/test_releases.py"],
    main = "bazel/run_pytest.py",
    deps = [
        ":pypi.pytest",
        ":tests.conftest",
        ":tests.support",
        ":tf_fingerprint_ext",
    ],
)

py_test(
    name = "test_scan",
    timeout = "long",
    srcs = [
        "bazel/run_pytest.py",
        "tests/test_scan.py",
    ],
    args = ["tests/test_scan.py"],
    main = "bazel/run_pytest.py",
    deps = [
        ":pypi.pytest",
        ":tests.conftest",
        ":tests.support",
        ":tf_fingerprint_ext",
    ],
)
