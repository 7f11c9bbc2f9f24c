"""The inner loops of forecasts."""
