# Written by `make generate` from the imports in the source.
load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

filegroup(
    name = "protos",
    srcs = glob(["protos/*.proto"]),
    visibility = ["//visibility:public"],
)

py_library(
    name = "beam",
    srcs = glob(["tf_fingerprint_ext/beam/**/*.py"]),
    visibility = ["//visibility:public"],
    deps = [
        ":errors",
        ":inventory",
        ":kinds",
        ":pypi.apache_beam",
        ":storage",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "cli",
    srcs = glob(["tf_fingerprint_ext/cli/**/*.py"]),
    deps = [
        ":beam",
        ":comparison",
        ":errors",
        ":fingerprint",
        ":formats",
        ":graph",
        ":inventory",
        ":kinds",
        ":models",
        ":normalizing",
        ":provenance",
        ":publishing",
        ":pypi.rich",
        ":running",
        ":scheme",
        ":support",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "comparison",
    srcs = glob(["tf_fingerprint_ext/comparison/**/*.py"]),
    deps = [
        ":effects",
        ":errors",
        ":fingerprint",
        ":formats",
        ":graph",
        ":kinds",
        ":models",
        ":protos_py",
        ":pypi.numpy",
        ":scheme",
        ":storage",
        ":support",
        ":text",
    ],
)

py_library(
    name = "effects",
    srcs = glob(["tf_fingerprint_ext/effects/**/*.py"]),
    deps = [
        ":errors",
        ":formats",
        ":graph",
        ":models",
        ":protos_py",
        ":pypi.protobuf",
        ":scheme",
        ":storage",
        ":support",
        ":text",
    ],
)

py_library(
    name = "errors",
    srcs = ["tf_fingerprint_ext/errors.py"],
    deps = [":text"],
)

py_library(
    name = "fingerprint",
    srcs = ["tf_fingerprint_ext/fingerprint.py"],
    deps = [":errors", ":support", ":text"],
)

py_library(
    name = "formats",
    srcs = glob(["tf_fingerprint_ext/formats/**/*.py"]),
    deps = [
        ":errors",
        ":fingerprint",
        ":graph",
        ":protos_py",
        ":pypi.cramjam",
        ":pypi.google_crc32c",
        ":pypi.h5py",
        ":pypi.numpy",
        ":pypi.protobuf",
        ":pypi.zlib_ng",
        ":storage",
        ":support",
        ":text",
    ],
)

py_library(
    name = "graph",
    srcs = glob(["tf_fingerprint_ext/graph/**/*.py"]),
    deps = [":protos_py"],
)

py_library(
    name = "integration",
    srcs = glob(["tf_fingerprint_ext/integration/**/*.py"]),
    deps = [
        ":errors",
        ":fingerprint",
        ":formats",
        ":graph",
        ":kinds",
        ":memory",
        ":models",
        ":normalizing",
        ":publishing",
        ":running",
        ":scheme",
        ":storage",
        ":support",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "inventory",
    srcs = glob(["tf_fingerprint_ext/inventory/**/*.py"]),
    deps = [
        ":errors",
        ":fingerprint",
        ":formats",
        ":kinds",
        ":models",
        ":scheme",
        ":storage",
        ":support",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "kinds",
    srcs = glob(["tf_fingerprint_ext/kinds/**/*.py"]),
    deps = [
        ":effects",
        ":errors",
        ":fingerprint",
        ":formats",
        ":graph",
        ":models",
        ":protos_py",
        ":pypi.numpy",
        ":pypi.protobuf",
        ":pypi.zlib_ng",
        ":scheme",
        ":storage",
        ":support",
        ":text",
    ],
)

py_library(
    name = "memory",
    srcs = glob(["tf_fingerprint_ext/memory/**/*.py"]),
    deps = [
        ":errors",
        ":fingerprint",
        ":formats",
        ":kinds",
        ":models",
        ":pypi.numpy",
        ":scheme",
        ":storage",
        ":support",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "models",
    srcs = glob(["tf_fingerprint_ext/models/**/*.py"]),
    deps = [
        ":errors",
        ":fingerprint",
        ":formats",
        ":graph",
        ":pypi.numpy",
        ":scheme",
        ":storage",
        ":support",
        ":text",
    ],
)

py_library(
    name = "normalizing",
    srcs = glob(["tf_fingerprint_ext/normalizing/**/*.py"]),
    deps = [
        ":effects",
        ":errors",
        ":fingerprint",
        ":formats",
        ":graph",
        ":kinds",
        ":models",
        ":protos_py",
        ":publishing",
        ":pypi.protobuf",
        ":scheme",
        ":storage",
        ":support",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "protos_py",
    srcs = glob(["tf_fingerprint_ext/protos/**/*.py"]),
    deps = [":pypi.protobuf"],
)

py_library(
    name = "provenance",
    srcs = glob(["tf_fingerprint_ext/provenance/**/*.py"]),
    deps = [
        ":errors",
        ":fingerprint",
        ":formats",
        ":inventory",
        ":kinds",
        ":models",
        ":pypi.numpy",
        ":storage",
        ":support",
        ":text",
    ],
)

py_library(
    name = "publishing",
    srcs = glob(["tf_fingerprint_ext/publishing/**/*.py"]),
    deps = [
        ":comparison",
        ":errors",
        ":fingerprint",
        ":formats",
        ":graph",
        ":inventory",
        ":kinds",
        ":models",
        ":scheme",
        ":storage",
        ":support",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "running",
    srcs = glob(["tf_fingerprint_ext/running/**/*.py"]),
    deps = [
        ":comparison",
        ":errors",
        ":fingerprint",
        ":formats",
        ":graph",
        ":kinds",
        ":models",
        ":pypi.numpy",
        ":scheme",
        ":storage",
        ":support",
        ":text",
        ":verification",
    ],
)

py_library(
    name = "scheme",
    srcs = glob(["tf_fingerprint_ext/scheme/**/*.py"]),
    deps = [
        ":errors",
        ":fingerprint",
        ":formats",
        ":graph",
        ":protos_py",
        ":pypi.blake3",
        ":storage",
        ":support",
        ":text",
    ],
)

py_library(
    name = "storage",
    srcs = glob(["tf_fingerprint_ext/storage/**/*.py"]),
    deps = [
        ":errors",
        ":pypi.blake3",
        ":pypi.fsspec",
        ":pypi.zlib_ng",
        ":support",
        ":text",
    ],
)

py_library(
    name = "support",
    srcs = glob(["tf_fingerprint_ext/support/**/*.py"]),
    deps = [":errors", ":text"],
)

py_library(
    name = "text",
    srcs = ["tf_fingerprint_ext/text.py"],
)

py_binary(
    name = "tf-fingerprint",
    srcs = ["tf_fingerprint_ext/__main__.py"],
    main = "tf_fingerprint_ext/__main__.py",
    visibility = ["//visibility:public"],
    deps = [":cli", ":tf_fingerprint_ext"],
)

py_library(
    name = "tf_fingerprint_ext",
    srcs = ["tf_fingerprint_ext/__init__.py"],
    visibility = ["//visibility:public"],
    deps = [
        ":comparison",
        ":errors",
        ":fingerprint",
        ":integration",
        ":inventory",
        ":kinds",
        ":memory",
        ":normalizing",
        ":provenance",
        ":publishing",
        ":running",
        ":verification",
    ],
)

py_library(
    name = "verification",
    srcs = glob(["tf_fingerprint_ext/verification/**/*.py"]),
    deps = [
        ":errors",
        ":fingerprint",
        ":formats",
        ":kinds",
        ":models",
        ":scheme",
        ":storage",
        ":support",
        ":text",
    ],
)

# Stand-ins for the packages that the Python on PATH supplies.
[py_library(name = "pypi." + name) for name in [
    "apache_beam",
    "blake3",
    "cramjam",
    "fsspec",
    "google_crc32c",
    "h5py",
    "numpy",
    "protobuf",
    "rich",
    "zlib_ng",
]]

py_test(
    name = "fast_tests",
    timeout = "long",
    srcs = glob(["bazel/*.py", "fuzz/*.py", "scripts/*.py", "tests/**/*.py"]),
    data = glob(
        ["*.md", "*.pth", "*.start", "*.toml", "_tf_fingerprint_start.py", "docs/**", "tests/**"],
        exclude = ["*/**/*.py", "**/*.pyc"],
    ),
    main = "bazel/run_pytest.py",
    deps = [":beam", ":tf-fingerprint", ":tf_fingerprint_ext"],
)
