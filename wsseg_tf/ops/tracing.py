"""`tf.function` without AutoGraph."""

import functools

import tensorflow as tf

# No graph here has Python control flow on tensors, and AutoGraph more than doubles tracing time.
trace = functools.partial(tf.function, autograph=False)
