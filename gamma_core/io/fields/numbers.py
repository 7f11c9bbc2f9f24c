"""Columns as numbers, whichever way they are spelled."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gamma_core.io.fields.spellings import NUMBER
from gamma_core.io.options import ReadOptions
from gamma_core.io.table import RawTable, counted, sample

Floats = NDArray[np.float64]
_OTHER = {".": ",", ",": "."}


class Numbers(dict[str, Floats | None]):
    """Each column as floats with NaN for gaps, or None for text.

    A column is converted when first asked for, so a doubt about an unused one stops nobody.
    """

    def __init__(self, table: RawTable, options: ReadOptions) -> None:
        self.table, self.options = table, options
        self.remarks: dict[str, str] = {}

    def __missing__(self, name: str) -> Floats | None:
        column = self.table.fields[name]
        values = None
        if self.is_numeric(name):
            text = self.table.is_text(name)
            values = self._parse(name) if text else column.to_numpy(np.float64, na_value=np.nan)
            codes = np.array(self.options.missing, "f4" if column.dtype == "f4" else "f8")
            values = np.where(np.isfinite(values) & ~np.isin(values, codes), values, np.nan)
        self[name] = values
        return values

    def is_numeric(self, name: str) -> bool:
        column = self.table.fields[name]
        if not self.table.is_text(name):
            return column.dtype.kind in "iuf"
        fits = _fits(_plain(sample(column)))
        return 2 * (fits["."] | fits[","]).sum() >= len(fits["."])

    def _parse(self, name: str) -> Floats:
        column, mark = self.table.fields[name], self._decimal_mark(name)
        if mark == ".":
            with suppress(pa.ArrowInvalid):
                return _cast(column)
        text = _plain(column)
        fits = _fits(text)
        unread = np.flatnonzero(column.notna().to_numpy() & ~fits[mark])
        if len(mixed := unread[fits[_OTHER[mark]][unread]]):
            field = self.table.quote(name, mixed[0])
            raise self.table.error(f"{field} does not have the decimal mark {mark!r} of the others")
        if len(unread):
            self.remarks[name] = (
                f"Took {counted(len(unread), 'non-numeric field')} as missing,"
                f" first {self.table.quote(name, unread[0])}."
            )
        digits = text.where(fits[mark]).str.replace(f"[{_OTHER[mark]} '’]", "", regex=True)
        return _cast(digits.str.replace(",", "."))

    def _decimal_mark(self, name: str) -> str:
        """The option, or what this column proves, or else what the other columns prove."""
        marked = self._marked(name)
        if self.options.decimal or marked.empty:
            return self.options.decimal or "."
        if mark := _proven_mark(marked):
            return mark
        if len(self._proven_marks) == 1:
            return next(iter(self._proven_marks))
        # Only values such as 1.234 are left. They are thousands only beside the likes of 987.
        column = self.table.fields[name]
        hundreds = column.str.fullmatch(r"[+-]?\d{3}").any()
        if marked.str.contains(",").any() or hundreds:
            field = self.table.quote(name, column.index.get_loc(marked.index[0]))
            raise self.table.error(
                f"{field} may have a decimal mark or a thousands mark:"
                " pass --decimal . or --decimal , to name the decimal mark"
            )
        return "."

    def _marked(self, name: str) -> pd.Series:
        """Some of the column's numbers that have a point or a comma."""
        column = self.table.fields[name]
        if not self.table.is_text(name):
            return column.iloc[:0]
        marked = column.str.contains(".", regex=False) | column.str.contains(",", regex=False)
        text = _plain(sample(column[marked.fillna(False)]))
        fits = _fits(text)
        return text[fits["."] | fits[","]]

    @cached_property
    def _proven_marks(self) -> set[str]:
        texts = filter(self.table.is_text, filter(self.is_numeric, self.table.names))
        return {mark for name in texts if (mark := _proven_mark(self._marked(name)))}


def _proven_mark(text: pd.Series) -> str | None:
    fits = _fits(text)
    votes = {mark: (fits[mark] & ~fits[other]).sum() for mark, other in _OTHER.items()}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _fits(text: pd.Series) -> dict[str, NDArray[np.bool_]]:
    return {
        mark: text.str.fullmatch(pattern).to_numpy(bool, na_value=False)
        for mark, pattern in NUMBER.items()
    }


def _plain(text: pd.Series) -> pd.Series:
    """Without currency or per cent signs, and with every minus an ordinary one in front."""
    if text.str.fullmatch(r"-?[\d.,]+").all():
        return text
    text = text.str.normalize("NFKC").str.replace("[−–]", "-", regex=True)
    text = text.str.replace(r" *[$€£¥%] *", "", regex=True)
    return text.str.replace(r"^(?:\((.+)\)|(.+)-)$", r"-\1\2", regex=True)


def _cast(text: pd.Series) -> Floats:
    return pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
