"""From each file format to a RawTable."""
