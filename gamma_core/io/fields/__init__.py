"""What fields mean: numbers, dates and missing values."""
