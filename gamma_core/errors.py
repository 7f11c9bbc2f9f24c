"""The error that users can mend themselves."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in a file, config or argument. The command line shows it as one line.

    Examples
    --------
    >>> from gamma_core import InputError, datasets
    >>> try:
    ...     datasets.read("absent.csv")
    ... except InputError as error:
    ...     print(error)
    absent.csv: no such file
    """


class UnsupportedError(InputError):
    """A model was asked for what its kind cannot give. In a sweep, that measure is NaN."""


def require_known(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a name that is not among the `known`, with the nearest or else with all of them."""
    choices = sorted(known)
    for name in names:
        if name not in choices:
            close = get_close_matches(name, choices, n=1)
            hint = f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(choices)}"
            raise InputError(f"`{name}` is not a known {kind}; {hint}")
