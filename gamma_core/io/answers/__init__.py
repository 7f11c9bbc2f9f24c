"""A saved model's answers for a new file, as tables."""
