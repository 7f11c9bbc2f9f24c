"""What a `Reach` finds in our own code, kept on disk until a file that it read changes.

Following the names anew would cost every process about half a second.
"""

import json
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from gamma_core.files import cache_folder, write_text
from gamma_core.fingerprint.content import PACKAGE, digest
from gamma_core.fingerprint.reach import Reach, Site, source_of
from gamma_core.fingerprint.syntax import parse_module, read_source

_RULES = (f"{__package__}.reach", f"{__package__}.syntax")


class Fingerprint(NamedTuple):
    digest: str
    own_attributes: list[str]
    modules: list[str]


def code_digest(*sites: Site, calls: tuple[str, ...] = ()) -> str:
    return fingerprint(*sites, calls=calls).digest


@cache
def fingerprint(*sites: Site, calls: tuple[str, ...] = ()) -> Fingerprint:
    memo = cache_folder() / "fingerprints" / digest(str(PACKAGE), sites, calls)
    with suppress(OSError, ValueError, TypeError):
        modules, versions, kept = json.loads(memo.read_bytes())
        if versions == list(map(_version, modules)):
            return Fingerprint(*kept)
    reach = Reach(sites, calls)
    found = Fingerprint(reach.digest, sorted(reach.own_attributes), reach.modules)
    # A plugin's imports may come to mean other files, so its code is followed every time.
    if all(site.module.partition(".")[0] == PACKAGE.name for site in sites):
        modules = [*_RULES, *reach.modules]
        with suppress(OSError):
            write_text(memo, json.dumps([modules, list(map(_version, modules)), found]))
    return found


def forget_sources() -> None:
    """Read every file anew from now on."""
    for cached in (source_of, read_source, parse_module, _version, fingerprint):
        cached.cache_clear()


@cache
def _version(module: str) -> str | None:
    path = source_of(module)
    return sha256(b"".join(read_source(path))).hexdigest() if path and path.is_file() else None
