"""Prints the BUILD file: one target for each package, with exactly what that package imports."""

import ast
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = "tf_fingerprint_ext"
# The modules and packages whose target has another name.
HOMES = {
    "__init__": PACKAGE,
    "__main__": "tf-fingerprint",
    "protos": "protos_py",
}
PUBLIC = {PACKAGE, "tf-fingerprint", "beam"}
# The distributions whose name is not that of their module.
DISTRIBUTIONS = {"google": "protobuf"}

HEADER = """\
# Written by `make generate` from the imports in the source.
load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

filegroup(
    name = "protos",
    srcs = glob(["protos/*.proto"]),
    visibility = ["//visibility:public"],
)
"""

THIRD_PARTY = """\
# Stand-ins for the packages that the Python on PATH supplies.
[py_library(name = "pypi." + name) for name in [
{names}
]]
"""

TESTS = """\
py_test(
    name = "fast_tests",
    timeout = "long",
    srcs = glob(["bazel/*.py", "fuzz/*.py", "scripts/*.py", "tests/**/*.py"]),
    data = glob(
        ["*.md", "*.pth", "*.start", "*.toml", "_tf_fingerprint_start.py", "docs/**", "tests/**"],
        exclude = ["*/**/*.py", "**/*.pyc"],
    ),
    main = "bazel/run_pytest.py",
    deps = [{deps}],
)
"""


def target_of(module):
    """The target that holds a module, or None for one in the standard library."""
    top, *rest = module.split(".")
    if top != PACKAGE:
        return None if top in sys.stdlib_module_names else f"pypi.{DISTRIBUTIONS.get(top, top)}"
    is_module = rest and any((ROOT / top / name).exists() for name in (rest[0], f"{rest[0]}.py"))
    return HOMES.get(rest[0], rest[0]) if is_module else PACKAGE


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def targets():
    """For each target, the patterns of its sources and the targets that they import."""
    found = {}
    for path in sorted((ROOT / PACKAGE).rglob("*.py")):
        first, *rest = path.relative_to(ROOT / PACKAGE).parts
        stem = first.removesuffix(".py")
        sources, deps = found.setdefault(HOMES.get(stem, stem), (set(), set()))
        sources.add(f"{PACKAGE}/{first}/**/*.py" if rest else f"{PACKAGE}/{first}")
        deps.update(filter(None, map(target_of, imported(path))))
    found[HOMES["__main__"]][1].add(PACKAGE)  # Python imports a package before its modules.
    return {name: (sources, deps - {name}) for name, (sources, deps) in sorted(found.items())}


def quoted(items, prefix=""):
    return [f'"{prefix}{item}"' for item in sorted(items)]


def rule(name, sources, deps):
    is_binary = name == HOMES["__main__"]
    files = f"[{', '.join(quoted(sources))}]"
    lines = [f'name = "{name}",', f"srcs = {f'glob({files})' if '*' in files else files},"]
    if is_binary:
        lines.append(f'main = "{PACKAGE}/__main__.py",')
    if name in PUBLIC:
        lines.append('visibility = ["//visibility:public"],')
    labels = quoted(deps, ":")
    if len(labels) > 3:
        lines += ["deps = [", *(f"    {label}," for label in labels), "],"]
    elif labels:
        lines.append(f"deps = [{', '.join(labels)}],")
    body = "".join(f"    {line}\n" for line in lines)
    return f"{'py_binary' if is_binary else 'py_library'}(\n{body})\n"


def build_file():
    found = targets()
    used = set().union(*(deps for _, deps in found.values()))
    outside = quoted(name.removeprefix("pypi.") for name in used - found.keys())
    return "\n".join(
        [
            HEADER,
            *(rule(name, *entry) for name, entry in found.items()),
            THIRD_PARTY.format(names="\n".join(f"    {name}," for name in outside)),
            TESTS.format(deps=", ".join(quoted(found.keys() & PUBLIC, ":"))),
        ]
    )


if __name__ == "__main__":
    sys.stdout.write(build_file())
