"""Plots of results.

Each plot takes a `Selection`, draws on existing or new Matplotlib axes, and returns them. Those
that need no per-sample data also take `Selection.to_dict()`, including that of earlier versions.
"""

import lazy_loader

# The names in __init__.pyi, and Matplotlib with them, are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
