"""Says how two values in a Keras config differ, as in `activation relu -> tanh`."""

from collections.abc import Iterator
from typing import Any

from tf_fingerprint_ext.scheme.keras_classes import is_object
from tf_fingerprint_ext.scheme.keras_config import SHARED, Shared, as_value
from tf_fingerprint_ext.scheme.keras_names import Name, settings_of
from tf_fingerprint_ext.text import count

_MOST_CHARACTERS = 60
_MOST_ITEMS = 8
_ABSENT = object()


def same(old: Any, new: Any) -> bool:
    """Python holds 1, 1.0 and True to be equal, but an ID does not."""
    return as_value(old) == as_value(new)


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if old is not _ABSENT and new is not _ABSENT and same(old, new):
        return
    if _is_lambda(old) and _is_lambda(new):
        yield f"{path} has other code, or was defined at another place".lstrip()
    elif is_object(old) and is_object(new) and old["class_name"] == new["class_name"]:
        yield from _in_objects(old, new, path)
    elif type(old) is dict and type(new) is dict and not is_object(old) and not is_object(new):
        yield from _in_dicts(old, new, path)
    elif type(old) is list and type(new) is list and not (_is_short(old) and _is_short(new)):
        yield from _in_lists(old, new, path)
    else:
        yield f"{path} {text(old)} -> {text(new)}".lstrip()


def differences_by_setting(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """For two objects of one class: each difference, after the setting that it lies in, if any."""
    was, now = old["config"], new["config"]
    if type(was) is dict and type(now) is dict:
        for key in {**was, **now}:
            for what in differences(was.get(key, _ABSENT), now.get(key, _ABSENT), key):
                yield key, what
        # All that is left to compare of the settings is their order.
        keys = [side if was.keys() == now.keys() else () for side in (was, now)]
        old, new = (
            {**x, "config": dict.fromkeys(k)} for x, k in zip((old, new), keys, strict=True)
        )
    yield from (("", what) for what in differences(old, new))


def without_unset(value: Any, other: Any) -> Any:
    """`value` less the settings, at any depth, that `other` lacks and that are None or False."""
    if type(value) is not dict or type(other) is not dict:
        return value
    return {
        key: without_unset(item, other.get(key))
        for key, item in value.items()
        if key in other or not (item is None or item is False)
    }


def _is_lambda(value: Any) -> bool:
    if is_object(value):
        return bool(value["class_name"] == "__lambda__")
    is_triple = type(value) is list and len(value) == 3  # Keras 2: code, defaults, closure.
    return is_triple and type(value[0]) is str and value[0].endswith("\n")


def _is_short(items: list[Any]) -> bool:
    return len(items) <= _MOST_ITEMS and not any(type(item) in (dict, list) for item in items)


def _in_objects(old: dict[str, Any], new: dict[str, Any], path: str) -> Iterator[str]:
    if old["class_name"].endswith("Policy") and text(old) != text(new):
        yield f"{path} {text(old)} -> {text(new)}"
        return
    yield from differences(old["config"], new["config"], path)
    if (SHARED in old) != (SHARED in new):
        yield f"{path} is {'now' if SHARED in new else 'no longer'} shared".lstrip()
    elif old.get(SHARED) != new.get(SHARED):
        yield f"{path} is shared in another way".lstrip()
    yield from _in_dicts(without(old, "config", SHARED), without(new, "config", SHARED), path)


def without(value: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: item for key, item in value.items() if key not in keys}


def _in_dicts(old: dict[str, Any], new: dict[str, Any], path: str) -> Iterator[str]:
    for key in {**old, **new}:
        inner = f"{path}.{key}" if path else key
        yield from differences(old.get(key, _ABSENT), new.get(key, _ABSENT), inner)
    if old.keys() == new.keys() and list(old) != list(new):
        yield f"{path or 'settings'} order {text(list(old))} -> {text(list(new))}"


def _in_lists(old: list[Any], new: list[Any], path: str) -> Iterator[str]:
    if len(old) != len(new):
        yield f"{path} {count(len(old), 'item')} -> {len(new):,}"
        return
    changed = [i for i, pair in enumerate(zip(old, new, strict=True)) if not same(*pair)]
    if len(changed) > 2 and not any(type(item) is dict for item in old):
        first = next(differences(old[changed[0]], new[changed[0]], f"{path}[{changed[0]}]"))
        yield f"{first}, and {len(changed) - 1:,} more items"
        return
    for i in changed:
        yield from differences(old[i], new[i], f"{path}[{i}]")


def text(value: Any) -> str:
    whole = _text(value)
    return whole if len(whole) <= _MOST_CHARACTERS else whole[:_MOST_CHARACTERS] + "..."


def _policy_name(settings: dict[str, Any]) -> str:
    """The policy of a quantized layer states its mode and its source in place of a name."""
    if settings.get("name") is None and "mode" in settings:
        return f"{settings['mode']}_from_{settings.get('source_name')}"
    return _text(settings.get("name"))


def _text(value: Any) -> str:
    if value is _ABSENT:
        return "(not set)"
    if type(value) is Name:
        return value.shown
    if type(value) is Shared:
        return "shared"
    if is_object(value):
        if value["class_name"].endswith("Policy"):
            return _policy_name(settings_of(value))
        is_wrapped = value["class_name"] in ("function", "__tuple__")
        return _text(value["config"]) if is_wrapped else str(value["class_name"])
    if type(value) is list:
        more = ", ..." if len(value) > _MOST_ITEMS else ""
        return "[" + ", ".join(map(_text, value[:_MOST_ITEMS])) + more + "]"
    if type(value) is dict:
        pairs = list(value.items())[:_MOST_ITEMS]
        return "{" + ", ".join(f"{key}: {_text(item)}" for key, item in pairs) + "}"
    return "''" if value == "" else str(value)
