"""Regimes: the kinds of behaviour that a signal stays in for a while, and may return to."""
