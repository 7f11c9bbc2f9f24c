"""A vector type for numba, and operations on it."""
