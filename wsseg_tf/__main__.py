"""`python -m wsseg_tf`, the same as `wsseg`."""

from wsseg_tf.cli.main import run

run()
