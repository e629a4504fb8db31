"""Reads from the compiled code of a user's class which attributes its methods mention or set.

No code is run. A name counts whichever object it is looked up on.
"""

import contextlib
import dis
import functools
import inspect
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any

_OUTPUT_METHODS = frozenset({"call", "__call__", "predict_step"})
_remembered = functools.lru_cache(maxsize=256)


def is_from_keras(definition: object) -> bool:
    """Whether a class or a method is Keras's own."""
    module = getattr(definition, "__module__", None) or ""
    return module.startswith(("keras.", "tf_keras.", "tensorflow."))


def used_for_outputs(obj: object) -> frozenset[str]:
    """The names in `call`, and in the methods and properties that it leads to."""
    return used_by(obj, _OUTPUT_METHODS)


def used_by(obj: object, methods: Iterable[str]) -> frozenset[str]:
    cls: type = type(obj)
    return _names_from(cls, frozenset(methods))


def set_by_compile(obj: object) -> frozenset[str]:
    """The attributes that only serve training: a loss, a metric or a network that they need."""
    cls: type = type(obj)
    if not hasattr(cls, "compile"):
        return frozenset()
    return (_set_from(cls, frozenset({"compile"})) | {"loss"}) - used_for_outputs(obj)


def set_by_any_method(obj: object) -> frozenset[str]:
    cls: type = type(obj)
    return _set_from(cls, frozenset(_methods(cls)))


def names_in(function: Any) -> set[str]:
    return _names(_codes_of(function))


def variables_of(function: FunctionType) -> tuple[list[Any], list[Any]]:
    """The values in the function's closure, and those of the globals that it reads."""
    enclosed = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # The cell is still empty.
            enclosed.append(cell.cell_contents)
    names = _arguments_of("LOAD_GLOBAL", _nested(function.__code__))
    return enclosed, [function.__globals__.get(name) for name in sorted(names)]


@_remembered
def _names_from(cls: type, methods: frozenset[str]) -> frozenset[str]:
    return frozenset(_names(_reached_from(cls, methods)))


@_remembered
def _set_from(cls: type, methods: frozenset[str]) -> frozenset[str]:
    return frozenset(_arguments_of("STORE_ATTR", _reached_from(cls, methods)))


def _reached_from(cls: type, first: Iterable[str]) -> list[CodeType]:
    unvisited = _methods(cls)
    pending = list(first)
    reached = []
    while pending:
        for method in unvisited.pop(pending.pop(), ()):
            codes = _codes_of(method)
            reached += codes
            pending += _names(codes)
    return reached


def _methods(cls: type) -> dict[str, list[Any]]:
    """Each name has a definition in each of the user's classes that overrides it."""
    methods: dict[str, list[Any]] = {}
    for base in cls.__mro__:
        if base is not object and not is_from_keras(base):
            for name, value in vars(base).items():
                methods.setdefault(name, []).append(value)
    return methods


def _codes_of(method: Any) -> list[CodeType]:
    """With the functions that it encloses, as a decorator does, and those it uses in its module."""
    pending = [method.fget if isinstance(method, property) else method]
    functions: list[FunctionType] = []
    while pending:
        function = _function_in(pending.pop())
        if function is None or function in functions:
            continue
        functions.append(function)
        enclosed, in_module = variables_of(function)
        pending += enclosed
        for value in in_module:
            if isinstance(value, FunctionType) and value.__module__ == function.__module__:
                pending.append(value)
    codes: list[CodeType] = []
    for function in functions:
        codes += _nested(function.__code__)
    return codes


def _function_in(value: Any) -> FunctionType | None:
    if hasattr(type(value), "python_function"):  # It is a `tf.function`.
        value = value.python_function
    if isinstance(value, (FunctionType, staticmethod, classmethod)):
        value = inspect.unwrap(value)  # type: ignore[arg-type]
    return value if isinstance(value, FunctionType) else None


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _names(codes: Iterable[CodeType]) -> set[str]:
    names: set[str] = set()
    for code in codes:
        names.update(code.co_names)
    return names


def _arguments_of(operation: str, codes: Iterable[CodeType]) -> set[str]:
    names: set[str] = set()
    for code in codes:
        names.update(step.argval for step in dis.get_instructions(code) if step.opname == operation)
    return names
