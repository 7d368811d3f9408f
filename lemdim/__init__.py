"""Select the dimension and the number of neighbors for Locally Linear Embedding."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so `lemdim --help` does not import Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
