"""Signals, their splits, and the generators."""

import lazy_loader

# The names in __init__.pyi load on first use, so checking a config imports no pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
