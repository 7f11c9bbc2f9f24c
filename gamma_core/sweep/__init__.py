"""Sweeps: from a config to cached cells and a cube of measures."""
