"""What callers of a Keras model see, which is its `signatures` part."""

from typing import Any

from tf_fingerprint_ext.scheme import keras_names as names
from tf_fingerprint_ext.scheme.keras_names import Name

_INPUT_SETTINGS = ("batch_shape", "batch_input_shape")


def interface_of(model: dict[str, Any]) -> Any:
    """The inputs' names, shapes and dtypes and the outputs' names, from the canonical form."""
    layers = names.layers_of(model)
    if not layers:
        return model.get("build_config")
    settings = names.settings_of(model)
    if not names.is_functional(model):
        last = names.settings_of(layers[-1]).get("name")
        return {"inputs": _input(layers[0]), "outputs": _unnumbered(last)}
    by_name = {layer["name"]: layer for layer in layers if type(layer.get("name")) is Name}

    def ends(value: Any, inputs: bool) -> Any:
        if type(value) is dict:
            return {key: ends(item, inputs) for key, item in value.items()}
        if type(value) is not list:
            return value
        if value and type(value[0]) is Name and value[0] in by_name:
            return _input(by_name[value[0]]) if inputs else _unnumbered(value[0])
        return [ends(item, inputs) for item in value]

    return {
        "inputs": ends(settings["input_layers"], True),
        "outputs": ends(settings["output_layers"], False),
    }


def _input(layer: dict[str, Any]) -> dict[str, Any]:
    settings = names.settings_of(layer)
    is_input = layer["class_name"] == "InputLayer"
    return {
        "name": _unnumbered(settings.get("name")) if is_input else None,
        "shape": next((settings[key] for key in _INPUT_SETTINGS if key in settings), None),
        "dtype": settings.get("dtype") if is_input else None,
    }


def _unnumbered(name: Any) -> Any:
    return Name(-1, name.text, name.rank, name.shown) if type(name) is Name else name
