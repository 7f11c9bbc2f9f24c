"""Anomaly detection: several views of each channel, joined into one score."""
