"""The loops behind the metrics and the drawings."""
