"""Sixteen small fits side by side, one in each lane."""
