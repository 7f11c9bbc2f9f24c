"""Digests of data and of code, which key the cells, the measures and the compiled kernels."""

from gamma_core.fingerprint.content import digest, file_digest, package_digest
from gamma_core.fingerprint.reach import Reach, Site, code_digest
from gamma_core.fingerprint.syntax import parse_module

__all__ = [
    "Reach",
    "Site",
    "code_digest",
    "digest",
    "file_digest",
    "package_digest",
    "parse_module",
]
