"""Loops over the sequence of winners: where it changes, and which regime it is in."""
