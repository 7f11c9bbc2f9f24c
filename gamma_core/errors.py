"""The error that users can mend themselves."""


class InputError(ValueError):
    """A mistake in a file, config or argument. The command line shows it as one line."""
