"""Measures of a trained network. They take arrays, and never see a model."""
