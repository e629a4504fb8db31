"""Puts a handler in front of another library's function, and takes it away again."""

import enum
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple


class Coverage(enum.IntEnum):
    """How much the hooks cover. Each level includes those before it."""

    NOTHING = 0
    BASIC = 1  # All but the files that only Keras reads.
    KERAS_FILES = 2
    APPROVED_ONLY = 3  # Also the loads that only an approved list has any say in.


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
class Hook:
    module: str
    name: str
    handler: Callable[[Call], Any]
    path_names: tuple[str, ...]  # What the versions of the library call the model's path.
    coverage: Coverage = Coverage.BASIC
    required: bool = True  # False if some supported version has no such function.
    aliases: tuple[str, ...] = ()  # The names under which other modules import it.

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


class _Patch(NamedTuple):
    hook: Hook
    original: Any
    replacement: Any


class Patches:
    """The wrappers that are in place. Each is idle unless `coverage()` reaches its hook's."""

    def __init__(self, coverage: Callable[[], Coverage]) -> None:
        self._coverage = coverage
        self._placed: dict[int, _Patch] = {}  # By the `id` of each wrapping function.

    def apply(self, hook: Hook) -> bool:
        """Returns False if this version of the library lacks the function."""
        original = _current(hook)
        is_decorated = isinstance(original, (classmethod, staticmethod))
        function = original.__func__ if is_decorated else original
        if not callable(function):
            return False
        if self._is_ours(inspect.unwrap(function, stop=self._is_ours)):
            return True
        signature = _signature(function)
        path_name = next((n for n in hook.path_names if n in signature.parameters), None)
        if path_name is None:
            return False

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            # A name imported while we were installed still leads here afterwards.
            if self._coverage() < hook.coverage:
                return function(*args, **kwargs)
            return hook.handler(Call(function, signature.bind(*args, **kwargs), path_name))

        # TensorFlow inspects functions with `getfullargspec`, which heeds only this.
        wrapper.__signature__ = signature  # type: ignore[attr-defined]
        replacement = type(original)(wrapper) if is_decorated else wrapper
        self._placed[id(wrapper)] = _Patch(hook, original, replacement)
        _replace(hook, original, replacement)
        return True

    def _is_ours(self, function: object) -> bool:
        return id(function) in self._placed

    def remove_all(self) -> None:
        for number, patch in list(self._placed.items()):
            # If someone has wrapped ours since, it stays in place, idle, for the next install.
            if _current(patch.hook) is patch.replacement:
                _replace(patch.hook, patch.replacement, patch.original)
                del self._placed[number]


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # A method that is written in C++ does not say.
        return inspect.signature(lambda self, *args, **kwargs: None)


def _current(hook: Hook) -> Any:
    """A class would hand out a wrapper in its bound form."""
    owner, name = _owner(hook)
    if owner is None:
        return None
    return (inspect.getattr_static if isinstance(owner, type) else getattr)(owner, name, None)


def _owner(hook: Hook) -> tuple[Any, str]:
    *classes, name = hook.name.split(".")
    owner: Any = sys.modules.get(hook.module)
    for step in classes:
        owner = getattr(owner, step, None)
    return owner, name


def _replace(hook: Hook, old: object, new: object) -> None:
    setattr(*_owner(hook), new)
    for module, name in _importers(old, hook.aliases):
        setattr(module, name, new)


def _importers(function: object, names: tuple[str, ...]) -> Iterator[tuple[ModuleType, str]]:
    for name in names:
        for module in sys.modules.copy().values():
            # Any ordinary look at a lazy module would import it.
            is_module = issubclass(type(module), ModuleType)
            if is_module and ModuleType.__getattribute__(module, "__dict__").get(name) is function:
                yield module, name
