"""The entry point of `python -m data_prep`."""

import sys

from data_prep.command import main

sys.exit(main(sys.argv[1:]))
