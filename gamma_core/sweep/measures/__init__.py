"""What is measured of each cell."""
