"""What is built on fitted nets: forecasts, anomalies, regimes and clusters."""
