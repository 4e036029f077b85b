"""The equivalent of try/except inside a graph."""

from collections.abc import Callable
from typing import TypeVar

import tensorflow as tf

_Result = TypeVar("_Result")


def call_with_fallback(
    function: Callable[[tf.Tensor], _Result], argument: tf.Tensor, fallback: _Result
) -> _Result:
    """Calls a function, and catches the errors of its ops.

    An uncaught error would fail every request in the server's batch. Only tf.data can catch one.

    Args:
        function: Builds graph ops.
        argument: Its input.
        fallback: Tensors with the structure and the dtypes of its result.

    Returns:
        `function(argument)`, or `fallback` if one of its ops fails.
    """
    results = tf.data.Dataset.from_tensors(argument).map(function).ignore_errors()
    results = results.concatenate(tf.data.Dataset.from_tensors(fallback))
    # Unlike an iterator, this does not spend 40 ms on optimizing the pipeline.
    result: _Result = results.take(1).get_single_element()
    return result
