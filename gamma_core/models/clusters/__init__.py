"""Clusters: groups of units between which few neighbouring samples link."""
