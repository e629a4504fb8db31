"""Prints the BUILD file: one target for each module, with exactly the modules that it imports."""

import ast
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = "tf_fingerprint_ext"
# Import name: the package that the Python on PATH must have.
THIRD_PARTY = {
    "absl": "absl_py",
    "blake3": "blake3",
    "cramjam": "cramjam",
    "farmhash": "cityhash",
    "google": "protobuf",
    "google_crc32c": "google_crc32c",
    "pytest": "pytest",
    "rich": "rich",
    "wrapt": "wrapt",
}
# The tests that need no TensorFlow.
TESTS = ("cli", "damage", "false_alarms", "limits", "public_api", "record", "releases", "scan")
TEST_HELPERS = ("tests/conftest.py", "tests/support.py", "fuzz/targets.py")

HEADER = """\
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
"""


def target(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return (
        PACKAGE if parts == (PACKAGE, "__init__") else ".".join(parts).removeprefix(f"{PACKAGE}.")
    )


def dependency(module):
    """The target behind an imported module; None if it is not a module of ours or a listed one."""
    file = ROOT / (
        f"{module}/__init__.py" if module == PACKAGE else module.replace(".", "/") + ".py"
    )
    if file.is_file():
        return f":{target(file)}"
    top = module.partition(".")[0]
    return f":pypi.{THIRD_PARTY[top]}" if top in THIRD_PARTY else None


def dependencies(path):
    found = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found.update(dependency(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found.update(dependency(name) or dependency(node.module) for name in names)
    return found - {None}


def rule(kind, **attributes):
    lines = [f"{kind}("]
    for key, value in attributes.items():
        if isinstance(value, list | set):
            items = [f'"{item}"' for item in sorted(value)]
            inner = "".join(f"\n        {item}," for item in items) + "\n    "
            lines += [f"    {key} = [{inner if len(items) > 1 else items[0]}],"] if items else []
        else:
            lines.append(f"    {key} = {value!r},".replace("'", '"'))
    return "\n".join([*lines, ")\n"])


def source(path):
    return path.relative_to(ROOT).as_posix()


def rules():
    public = ["//visibility:public"]
    init, main = ROOT / PACKAGE / "__init__.py", ROOT / PACKAGE / "__main__.py"
    yield rule(
        "py_library", name=PACKAGE, srcs=[source(init)], visibility=public, deps=dependencies(init)
    )
    yield rule(
        "py_binary",
        name="tf-fingerprint",
        srcs=[source(main)],
        main=source(main),
        visibility=public,
        deps=dependencies(main),
    )
    modules = [path for path in sorted((ROOT / PACKAGE).rglob("*.py")) if path.stem[0] != "_"]
    for path in modules:
        yield rule("py_library", name=target(path), srcs=[source(path)], deps=dependencies(path))
    for name in sorted(THIRD_PARTY.values()):
        yield rule("py_library", name=f"pypi.{name}")
    for path in (ROOT / helper for helper in TEST_HELPERS):
        yield rule(
            "py_library",
            name=target(path),
            testonly=True,
            srcs=[source(path)],
            data=[":released_models"],
            deps=dependencies(path),
        )
    for path in (ROOT / f"tests/test_{name}.py" for name in TESTS):
        yield rule(
            "py_test",
            name=path.stem,
            timeout="long",
            srcs=["bazel/run_pytest.py", source(path)],
            args=[source(path)],
            main="bazel/run_pytest.py",
            deps=dependencies(path) | {":tests.conftest"},
        )


if __name__ == "__main__":
    sys.stdout.write("\n".join([HEADER, *rules()]))
