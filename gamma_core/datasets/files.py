"""Users' files as signals."""

from gamma_core.io.reading import read

__all__ = ["read"]
