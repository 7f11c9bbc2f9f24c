"""The two papers' claims, put to a sweep's results."""
