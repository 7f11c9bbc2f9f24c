"""Compiled loops: arrays and scalars in, with no validation and no I/O."""
