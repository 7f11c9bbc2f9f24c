"""The sections of the report. Each module owns one: its text, its data and its figures."""
