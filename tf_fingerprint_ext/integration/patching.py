"""Puts a handler in front of another library's function, and takes it away again."""

import enum
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any


class Coverage(enum.IntEnum):
    """How much the hooks cover. Each level includes those before it."""

    NOTHING = 0
    SAVED_MODELS = 1
    KERAS_FILES = 2
    EVERY_KIND = 3
    APPROVED_ONLY = 4


@dataclass(frozen=True)
class Call:
    """One call of a hooked function, which has not run yet."""

    function: Callable[..., Any]
    bound: inspect.BoundArguments
    path_name: str

    @property
    def path(self) -> Any:
        return self.bound.arguments[self.path_name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.bound.arguments.get(name, default)

    def run(self) -> Any:
        return self.function(*self.bound.args, **self.bound.kwargs)

    def run_on(self, path: Any) -> Any:
        self.bound.arguments[self.path_name] = path
        return self.run()


@dataclass(frozen=True)
class Target:
    module: str
    name: str
    handler: Callable[[Call], Any]
    path_names: tuple[str, ...]  # What the versions of the library call the model's path.
    coverage: Coverage = Coverage.SAVED_MODELS
    required: bool = True  # False if some supported version has no such function.
    aliases: tuple[str, ...] = ()  # The names under which other modules import it.

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


class Patches:
    """The wrappers that are in place. Each is idle unless `coverage()` reaches its target's."""

    def __init__(self, coverage: Callable[[], Coverage]) -> None:
        self._coverage = coverage
        self._wrappers: dict[Callable[..., Any], Target] = {}

    def apply(self, target: Target) -> bool:
        """Returns False if this version of the library lacks the function."""
        owner, name = _owner(target)
        original = getattr(owner, name, None)
        if not callable(original):
            return False
        if self._holds_wrapper(original):
            return True
        signature = inspect.signature(original)
        path_name = next((n for n in target.path_names if n in signature.parameters), None)
        if path_name is None:
            return False

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            # A name imported while we were installed still leads here afterwards.
            if self._coverage() < target.coverage:
                return original(*args, **kwargs)
            return target.handler(Call(original, signature.bind(*args, **kwargs), path_name))

        self._wrappers[wrapper] = target
        _replace(target, original, wrapper)
        return True

    def _holds_wrapper(self, function: Any) -> bool:
        def is_ours(candidate: Any) -> bool:
            return any(candidate is wrapper for wrapper in self._wrappers)

        return is_ours(inspect.unwrap(function, stop=is_ours))

    def remove_all(self) -> None:
        for wrapper, target in list(self._wrappers.items()):
            owner, name = _owner(target)
            # If someone has wrapped ours since, it stays in place, idle, for the next install.
            if getattr(owner, name, None) is wrapper:
                _replace(target, wrapper, vars(wrapper)["__wrapped__"])
                del self._wrappers[wrapper]


def _owner(target: Target) -> tuple[Any, str]:
    *classes, name = target.name.split(".")
    owner: Any = sys.modules.get(target.module)
    for step in classes:
        owner = getattr(owner, step, None)
    return owner, name


def _replace(target: Target, old: object, new: object) -> None:
    setattr(*_owner(target), new)
    for module, name in _importers(old, target.aliases):
        setattr(module, name, new)


def _importers(function: object, names: tuple[str, ...]) -> Iterator[tuple[ModuleType, str]]:
    for name in names:
        for module in sys.modules.copy().values():
            # Any ordinary look at a lazy module would import it.
            is_module = issubclass(type(module), ModuleType)
            if is_module and ModuleType.__getattribute__(module, "__dict__").get(name) is function:
                yield module, name
