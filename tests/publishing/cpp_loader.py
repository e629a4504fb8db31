"""The C++ loader that TensorFlow Serving uses, through the C API in TensorFlow's wheel."""

import contextlib
import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import tensorflow as tf

LIBRARY = Path(tf.__file__).with_name("libtensorflow_cc.so.2")
_STRING_BYTES = 24
P = c_void_p


class LoaderError(Exception):
    pass


class _Output(ctypes.Structure):
    _fields_ = (("operation", P), ("index", c_int))


_FUNCTIONS = {
    "TF_NewStatus": (P,),
    "TF_DeleteStatus": (None, P),
    "TF_GetCode": (c_int, P),
    "TF_Message": (c_char_p, P),
    "TF_NewGraph": (P,),
    "TF_DeleteGraph": (None, P),
    "TF_NewSessionOptions": (P,),
    "TF_LoadSessionFromSavedModel": (P, P, P, c_char_p, P, c_int, P, P, P),
    "TF_DeleteSession": (None, P, P),
    "TF_GraphOperationByName": (P, P, c_char_p),
    "TF_SessionRun": (None, P, P, P, P, c_int, P, P, c_int, P, c_int, P, P),
    "TF_AllocateTensor": (P, c_int, POINTER(c_int64), c_int, c_size_t),
    "TF_DeleteTensor": (None, P),
    "TF_TensorData": (P, P),
    "TF_TensorType": (c_int, P),
    "TF_TensorByteSize": (c_size_t, P),
    "TF_StringInit": (None, P),
    "TF_StringCopy": (None, P, c_char_p, c_size_t),
    "TF_StringGetDataPointer": (P, P),
    "TF_StringGetSize": (c_size_t, P),
}


@functools.cache
def _api():
    library = ctypes.CDLL(str(LIBRARY))
    for name, (result, *arguments) in _FUNCTIONS.items():
        getattr(library, name).restype, getattr(library, name).argtypes = result, arguments
    return library


def _checked(function, *arguments):
    status = _api().TF_NewStatus()
    try:
        result = function(*arguments, status)
        if _api().TF_GetCode(status):
            raise LoaderError(_api().TF_Message(status).decode(errors="replace"))
        return result
    finally:
        _api().TF_DeleteStatus(status)


def _tensor(value):
    api, is_text = _api(), value.dtype == object
    size = value.size * _STRING_BYTES if is_text else value.nbytes
    dtype, shape = tf.as_dtype(value.dtype).as_datatype_enum, (c_int64 * value.ndim)(*value.shape)
    tensor = api.TF_AllocateTensor(dtype, shape, value.ndim, size)
    data = api.TF_TensorData(tensor)
    if is_text:
        for at, text in zip(range(data, data + size, _STRING_BYTES), value.flat, strict=True):
            api.TF_StringInit(at)
            api.TF_StringCopy(at, text, len(text))
    else:
        ctypes.memmove(data, value.tobytes(), size)
    return tensor


def _flat_values(tensor):
    api = _api()
    dtype = tf.as_dtype(api.TF_TensorType(tensor))
    data, size = api.TF_TensorData(tensor) or 0, api.TF_TensorByteSize(tensor)
    if dtype != tf.string:
        return np.frombuffer(ctypes.string_at(data, size), dtype.as_numpy_dtype).tolist()
    return [
        ctypes.string_at(api.TF_StringGetDataPointer(at), api.TF_StringGetSize(at))
        for at in range(data, data + size, _STRING_BYTES)
    ]


@contextlib.contextmanager
def load(folder, tags=("serve",)):
    """Yields `run(feeds, fetches)`, which takes arrays by tensor name and returns flat lists."""
    api = _api()
    graph = api.TF_NewGraph()

    def outputs(names):
        parts = [(*name.split(":"), "0") for name in names]
        found = [(api.TF_GraphOperationByName(graph, p[0].encode()), int(p[1])) for p in parts]
        if not all(operation for operation, _ in found):
            raise LoaderError(f"The graph lacks one of {list(names)}.")
        return (_Output * len(found))(*found)

    def run(feeds, fetches):
        given, results = (P * len(feeds))(*map(_tensor, feeds.values())), (P * len(fetches))()
        sides = outputs(feeds), given, len(feeds), outputs(fetches), results, len(fetches)
        _checked(api.TF_SessionRun, session, None, *sides, None, 0, None)
        values = list(map(_flat_values, results))
        for tensor in (*given, *results):
            api.TF_DeleteTensor(tensor)
        return values

    try:
        names = (c_char_p * len(tags))(*(tag.encode() for tag in tags))
        arguments = api.TF_NewSessionOptions(), None, os.fsencode(folder), names, len(tags), graph
        session = _checked(api.TF_LoadSessionFromSavedModel, *arguments, None)
        try:
            yield run
        finally:
            _checked(api.TF_DeleteSession, session)
    finally:
        api.TF_DeleteGraph(graph)
