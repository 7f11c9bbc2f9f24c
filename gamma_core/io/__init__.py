"""ParsedFile and writing users' files."""
