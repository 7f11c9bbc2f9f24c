"""From a config to its cells, their keys and their costs."""
