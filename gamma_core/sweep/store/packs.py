"""The cell cache: records by key, in immutable and checksummed files called packs.

A pack is a prelude, a JSON index and its records end to end. It appears by rename, so it is whole
or absent, and there is no other state: a key in a lost or damaged pack is simply missing.
"""

import json
import os
import secrets
import struct
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gamma_core.errors import InputError
from gamma_core.files import check_format
from gamma_core.sweep.store.records import Record, decode, encode

FORMAT_VERSION = 1
_MAGIC = b"gammapak"
_PRELUDE = struct.Struct("<8sII")  # magic, index size, index checksum
_FULL_BYTES = 16 << 20  # merging stops here, which bounds both its memory and its rewriting
_SMALL_PACKS_KEPT = 32


class _Entry(NamedTuple):
    pack: str
    offset: int
    size: int
    checksum: int


def write_pack(folder: Path | str, records: Mapping[str, Record]) -> None:
    """Store `records` durably in one new pack. Any number of processes may do so at once."""
    if records:
        _write(Path(folder), {key: encode(record) for key, record in records.items()})


class CellCache:
    """The intact records in a folder of packs. Opening reads only each pack's index.

    Anyone may read at any time; `merge`, `compact` and `retain` are for the holder of the folder's
    lock. Of two records with one key, the later counts.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self._packs: dict[str, dict[str, _Entry]] = {}  # empty for a damaged pack
        self._entries: dict[str, _Entry] = {}
        self.refresh()

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def sizes(self) -> dict[str, int]:
        """Bytes taken by each key's record."""
        return {key: entry.size for key, entry in self._entries.items()}

    def refresh(self) -> None:
        """Take in the packs written or removed since the last look."""
        # A pack that vanishes after the listing was merged into one that the next listing shows.
        new: dict[str, dict[str, _Entry]] | None = None
        while new is None:
            names = {path.name for path in self._ours("pack")}
            with suppress(FileNotFoundError):
                new = {name: _scan(self.folder / name) for name in names - self._packs.keys()}
        self._packs |= new
        if self._packs.keys() - names:
            self._packs = new = {name: self._packs[name] for name in names}
            self._entries = {}
        for name in sorted(new):
            self._entries |= new[name]

    def read(self, keys: Iterable[str]) -> Iterator[tuple[str, Record]]:
        """Yield each of `keys` with its record, in storage order. KeyError if one is missing."""
        for key, blob in self._blobs(keys):
            yield key, decode(blob)

    def merge(self) -> None:
        """Join small packs once there are many. Safe while workers write."""
        self.refresh()
        small = [
            name for name, entries in self._packs.items() if 0 < _bytes(entries) < _FULL_BYTES // 2
        ]
        if len(small) > _SMALL_PACKS_KEPT:
            self._rewrite(small, dropped=set())

    def compact(self) -> None:
        """Merge, and delete damaged and half-written packs. For when no worker is writing."""
        self.refresh()
        for path in self._ours("partial"):
            path.unlink(missing_ok=True)
        self._rewrite([name for name, entries in self._packs.items() if not entries], set())
        self.merge()

    def retain(self, keys: Iterable[str]) -> None:
        """Delete every record but those of `keys`."""
        self.refresh()
        dropped = self._entries.keys() - set(keys)
        touched = [name for name, entries in self._packs.items() if not dropped.isdisjoint(entries)]
        self._rewrite(touched, dropped)
        self.compact()

    def _ours(self, suffix: str) -> Iterator[Path]:
        """Any file that `_write` did not name is the user's."""
        return self.folder.glob(f"{'[0-9a-f]' * 16}-{'[0-9a-f]' * 8}.{suffix}")

    def _rewrite(self, names: list[str], dropped: set[str]) -> None:
        """Replace packs group by group, the new before the old: a kill loses nothing."""
        group: list[str] = []
        blobs: dict[str, bytearray] = {}
        size = 0
        for count, name in enumerate(sorted(names), 1):
            current = [key for key in self._packs[name] if self._entries[key].pack == name]
            for key, blob in self._blobs(key for key in current if key not in dropped):
                blobs[key] = blob
                size += len(blob)
            group.append(name)
            if size >= _FULL_BYTES or count == len(names):
                if blobs:
                    _write(self.folder, blobs)
                for old in group:
                    (self.folder / old).unlink(missing_ok=True)
                group, blobs, size = [], {}, 0
        self.refresh()

    def _blobs(self, keys: Iterable[str]) -> Iterator[tuple[str, bytearray]]:
        wanted: dict[str, list[tuple[_Entry, str]]] = defaultdict(list)
        for key in dict.fromkeys(keys):
            if key not in self._entries:
                self.refresh()
            entry = self._entries[key]
            wanted[entry.pack].append((entry, key))
        for name, entries in sorted(wanted.items()):
            path = self.folder / name
            try:
                file = path.open("rb")
            except FileNotFoundError:  # merged by a run in progress
                self.refresh()
                yield from self._blobs(key for _, key in entries)
                continue
            with file:
                for entry, key in sorted(entries):
                    blob = bytearray(entry.size)
                    file.seek(entry.offset)
                    file.readinto(blob)
                    if zlib.crc32(blob) != entry.checksum:
                        with suppress(OSError):  # the folder may be someone else's
                            os.utime(path)  # breaks the seal, so the next scan checks the pack
                        raise InputError(f"{path} is damaged; run again to retrain its cells")
                    yield key, blob


def _bytes(entries: dict[str, _Entry]) -> int:
    """Size of the pack that holds `entries`."""
    last = next(reversed(entries.values()), None)
    return last.offset + last.size if last else 0


def _write(folder: Path, blobs: Mapping[str, bytes | bytearray]) -> None:
    now = time.time_ns()
    seal = now // 10**9 - 1
    rows = [(key, len(blob), zlib.crc32(blob)) for key, blob in blobs.items()]
    index = json.dumps({"version": FORMAT_VERSION, "seal": seal, "records": rows}).encode()
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{now:016x}-{secrets.token_hex(4)}.partial"
    try:
        with partial.open("wb") as file:
            file.write(_PRELUDE.pack(_MAGIC, len(index), zlib.crc32(index)) + index)
            file.writelines(blobs.values())
            file.flush()
            os.fsync(file.fileno())
        os.utime(partial, (seal, seal))
        partial.rename(partial.with_suffix(".pack"))
    finally:
        partial.unlink(missing_ok=True)
    # The rename must reach the disk before a merge deletes the packs that this one replaces.
    directory = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def _scan(path: Path) -> dict[str, _Entry]:
    """A pack's entries, or none if it is damaged.

    The index holds the file's modification time as a seal. While seal and size agree the records
    are left unread, to be checked when they are used; after a copy or an edit all are checked now.
    """
    with path.open("rb") as file:
        stat = os.fstat(file.fileno())
        magic, size, checksum = _PRELUDE.unpack(file.read(_PRELUDE.size).ljust(_PRELUDE.size))
        if magic != _MAGIC or size > stat.st_size:
            return {}
        text = file.read(size)
        if not text or zlib.crc32(text) != checksum:
            return {}
        index = json.loads(text)
        check_format(path, index["version"], FORMAT_VERSION)
        entries, name, offset = {}, path.name, file.tell()
        for key, size, checksum in index["records"]:
            entries[key] = _Entry(name, offset, size, checksum)
            offset += size
        intact = offset == stat.st_size and (
            stat.st_mtime == index["seal"]
            or all(zlib.crc32(file.read(e.size)) == e.checksum for e in entries.values())
        )
    return entries if intact else {}
