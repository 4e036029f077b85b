"""Runs a SavedModel through TensorFlow's C API, as a server does.

Usage: c_api.py LIBRARY MODEL_DIRECTORY INPUT_TENSOR OUTPUT_TENSOR < IMAGE > MASK

It imports neither TensorFlow's Python package nor wsseg.
"""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

TF_STRING = 7
TF_TSTRING_SIZE = 24


class Pointer(c_void_p):
    """An opaque pointer. Unlike its base class, ctypes does not convert it to an integer."""


class Output(ctypes.Structure):
    """`TF_Output`."""

    _fields_ = (("operation", Pointer), ("index", c_int))


class Library:
    """TensorFlow's shared library. Functions are named without the prefix `TF_`."""

    def __init__(self, path):
        self._library = ctypes.CDLL(path)

    def call(self, name, *arguments, return_type=Pointer):
        function = getattr(self._library, f"TF_{name}")
        function.restype = return_type
        return function(*arguments)

    def call_with_status(self, name, *arguments):
        """Calls a function whose last parameter is a `TF_Status`, and exits if it fails."""
        status = self.call("NewStatus")
        result = self.call(name, *arguments, status)
        if self.call("GetCode", status, return_type=c_int):
            sys.exit(self.call("Message", status, return_type=c_char_p).decode())
        return result


def load_session(library, model_directory, graph):
    options = library.call("NewSessionOptions")
    tags = (byref(c_char_p(b"serve")), 1)
    return library.call_with_status(
        "LoadSessionFromSavedModel", options, None, model_directory.encode(), *tags, graph, None
    )


def find_output(library, graph, tensor_name):
    operation_name, index = tensor_name.split(":")
    return Output(library.call("GraphOperationByName", graph, operation_name.encode()), int(index))


def create_string_tensor(library, content):
    """Returns a string tensor of shape [1]."""
    shape = byref(c_int64(1))
    tensor = library.call("AllocateTensor", TF_STRING, shape, 1, c_size_t(TF_TSTRING_SIZE))
    string = library.call("TensorData", tensor)
    library.call("StringInit", string)
    library.call("StringCopy", string, content, c_size_t(len(content)))
    return tensor


def read_string_tensor(library, tensor):
    """Returns the first element of a string tensor."""
    string = library.call("TensorData", tensor)
    content = library.call("StringGetDataPointer", string, return_type=POINTER(ctypes.c_char))
    return content[: library.call("StringGetSize", string, return_type=c_size_t)]


def main(library_path, model_directory, input_name, output_name):
    library = Library(library_path)
    graph = library.call("NewGraph")
    session = load_session(library, model_directory, graph)
    image_tensor = create_string_tensor(library, sys.stdin.buffer.read())
    mask_tensor = Pointer()
    feeds = (byref(find_output(library, graph, input_name)), byref(image_tensor), 1)
    fetches = (byref(find_output(library, graph, output_name)), byref(mask_tensor), 1)
    library.call_with_status("SessionRun", session, None, *feeds, *fetches, None, 0, None)
    sys.stdout.buffer.write(read_string_tensor(library, mask_tensor))


if __name__ == "__main__":
    main(*sys.argv[1:])
