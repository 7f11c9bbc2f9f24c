"""The estimators, and their saving and loading."""
