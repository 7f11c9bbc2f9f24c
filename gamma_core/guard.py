"""Turn what a user can mend into one line and an exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from gamma_core.errors import InputError

FAILED, REFUSED, INTERRUPTED = 1, 2, 130


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit(_complain(str(error), REFUSED))
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        sys.exit(_complain(message, FAILED))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _complain(message: str, status: int) -> int:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    return status
