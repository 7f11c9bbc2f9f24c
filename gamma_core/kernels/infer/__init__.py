"""Running a trained net over a signal."""
