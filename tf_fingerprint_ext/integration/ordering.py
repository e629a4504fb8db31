"""Makes equal Keras exports equal, by putting an archive's variables in a fixed order.

Keras fills `_all_variables` endpoint by endpoint, trainable variables first, from sets that are
ordered by memory address. Where nothing else holds a variable, its position becomes its checkpoint
key. We keep all of Keras's order that is fixed, so an ID that was stable stays as it was, and
settle the rest by where the endpoint captures each variable.
"""

import logging
from collections.abc import Iterator
from typing import Any

from tf_fingerprint_ext.memory.tracking import descendants
from tf_fingerprint_ext.support.logs import log
from tf_fingerprint_ext.text import printable


def fix_order(obj: object) -> None:
    """Orders each Keras archive that `obj` is or holds. Call it just before TensorFlow saves.

    It never raises. The order means nothing to Keras, which makes the list anew at each export.
    """
    try:
        for archive in list(filter(_is_archive, descendants(obj))):
            _order_variables(archive)
    except Exception as error:  # This reads Keras's private state, and must not cost a save.
        reason = printable(repr(error))
        log(logging.WARNING, f"Saving in Keras's own order, so the ID may vary. {reason}")


def _is_archive(obj: object) -> bool:
    """Keras 3 saves a bare AutoTrackable, and Keras 2 the ExportArchive itself.

    An archive that was loaded is of neither class. Its order comes from its file, and is stable.
    """
    classes = [cls.__name__ for cls in type(obj).__mro__]
    if classes[0] != "AutoTrackable" and "ExportArchive" not in classes:
        return False
    return {"_all_variables", "_misc_assets"} <= vars(obj).keys()


def _order_variables(archive: Any) -> None:
    variables = list(archive._all_variables)
    places: dict[int, tuple[int, int]] = {}
    for number, trace in enumerate(_traces(archive)):
        captures = {id(tensor): at for at, tensor in enumerate(trace.captured_inputs)}
        for variable in trace.variables:
            found = [captures[id(h)] for h in _handles(variable) if id(h) in captures]
            places.setdefault(id(variable), (number, min(found, default=len(captures))))
    if places.keys() != set(map(id, variables)):  # Someone other than Keras made this list.
        return
    # A new list, since TensorFlow refuses to save one that was sorted in place.
    archive._all_variables = sorted(
        variables,
        key=lambda variable: (not variable.trainable, places[id(variable)], variable.name),
    )


def _traces(archive: Any) -> Iterator[Any]:
    """The traces that Keras took the variables from, in the order of the endpoints."""
    attributes = vars(archive)
    for name in list(attributes.get("_endpoint_names", attributes)):
        endpoint = attributes[name]
        if hasattr(type(endpoint), "get_concrete_function"):
            traces = list(endpoint._trackable_children("savedmodel").values())
            yield from traces[:1]


def _handles(variable: Any) -> list[Any]:
    """A distributed variable has a handle for each replica."""
    return [part.handle for part in getattr(variable, "values", [variable])]
