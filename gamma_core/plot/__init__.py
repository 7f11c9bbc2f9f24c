"""One function a figure: each takes data and an optional Axes, and returns the Axes."""
