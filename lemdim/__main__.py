"""The entry point of `python -m lemdim`."""

import sys

from lemdim.cli import main

sys.exit(main())
