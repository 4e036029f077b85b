"""The command line, on absl flags.

Each command is a module with `define_flags` and `run_command`, and its docstring is its help text.
Slow imports are deferred to `run_command`, so that `--help` stays fast.
"""
