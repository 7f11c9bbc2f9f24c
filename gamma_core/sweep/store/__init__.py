"""The results folder and the files in it."""
