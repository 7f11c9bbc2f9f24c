"""A file's fields, before any column has a role."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gamma_core.datasets.limits import MAX_ROWS, MAX_VALUES
from gamma_core.errors import InputError
from gamma_core.io.fields.spellings import MISSING

TEXT = pd.StringDtype("pyarrow")


@dataclass(eq=False)
class RawTable:
    """Typed or TEXT columns, indexed by their place in the file for messages."""

    path: Path
    written: pd.DataFrame
    named: bool = True
    place: str = "row"
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.written)

    @cached_property
    def fields(self) -> pd.DataFrame:
        """The fields as written, except that every spelling of a missing value is null."""
        fields = self.written.copy(deep=False)
        for name in filter(self.is_text, self.names):
            fields[name] = fields[name].mask(fields[name].isin(MISSING))
        return fields

    def keep(self, rows: Any) -> None:
        self.written, self.fields = self.written[rows], self.fields[rows]

    @property
    def names(self) -> list[str]:
        return list(self.written.columns)

    def is_text(self, name: str) -> bool:
        return self.written[name].dtype == TEXT

    def find(self, name: str) -> str:
        """The column that a user means, whatever its letter case or spacing."""
        if name in self.names:
            return name
        matches = [column for column in self.names if folded(column) == folded(name)]
        if len(matches) != 1:
            raise self.error(f"no column {name!r}; the columns are {listed(self.names, 40)}")
        return matches[0]

    def quote(self, name: str, row: int) -> str:
        """Where a field is and what it holds, for a message."""
        content = str(self.fields[name].iloc[row])[:40]
        return f"{content!r} in column {name!r}, {self.place} {self.fields.index[row]}"

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")


def check_size(path: Path, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_VALUES:
        raise InputError(
            f"{path} has {rows:,} rows or more, of {columns:,} columns;"
            f" the limits are {MAX_ROWS:,} rows and {MAX_VALUES:,} fields"
        )


def unique_names(names: Iterable[object]) -> list[str]:
    """Tidy names. A nameless column is called by its position, and a repeat gets it appended."""
    result: dict[str, None] = {}
    for position, raw in enumerate(names):
        name = " ".join(unicodedata.normalize("NFC", str(raw)).split()) or str(position)
        while name in result:
            name = f"{name}.{position}"
        result[name] = None
    return list(result)


def words(name: str) -> list[str]:
    """The lower-case words of a name: sensorID, sensor_id and "Sensor ID" give the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def listed(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sample(column: pd.Series, size: int = 500) -> pd.Series:
    """Non-empty fields from all along a column."""
    present = column.dropna()
    return present.iloc[:: max(1, len(present) // size)]


def folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
