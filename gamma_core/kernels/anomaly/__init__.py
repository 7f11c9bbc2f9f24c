"""The loops of the anomaly detector."""
