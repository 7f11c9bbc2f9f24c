"""Columns as numbers, whichever way they are spelled."""

from collections import Counter
from contextlib import suppress
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamma_core.arrays import Floats
from gamma_core.datasets.signal import Conventions
from gamma_core.io.fields.spellings import NUMBER, SUFFIX, decimal_marks, plain
from gamma_core.io.options import ReadOptions
from gamma_core.io.table import RawTable, counted, sample


class Numbers(dict[str, Floats | None]):
    """Each column as floats with NaN for gaps, or None for text.

    A column is converted when first asked for, so a doubt about an unused one stops nobody. What
    is `known` from an earlier file settles doubts, and what this one shows is kept in `settled`.
    """

    def __init__(self, table: RawTable, options: ReadOptions, known: Conventions) -> None:
        self.table, self.options, self.known = table, options, known
        self.settled = Conventions()
        self.remarks: dict[str, str] = {}
        self.is_numeric, self._marked = cache(self._is_numeric), cache(self._marked_fields)

    def __missing__(self, name: str) -> Floats | None:
        column, values = self.table.fields[name], None
        if self.is_numeric(name):
            text = self.table.is_text(name)
            values = self._parse(name) if text else column.to_numpy(np.float64, na_value=np.nan)
            given = [code for code in self.options.missing if isinstance(code, float)]
            codes = np.array(given, "f4" if column.dtype == "f4" else "f8")
            values = np.where(np.isfinite(values) & ~np.isin(values, codes), values, np.nan)
        self[name] = values
        return values

    def _is_numeric(self, name: str) -> bool:
        if not self.table.is_text(name):
            return self.table.kinds[name] in "iuf"
        fields = self.table.examples(name)
        if all(decimal_marks(field) and field[-1].isdigit() for field in fields[::7]):
            return True
        words = _words(fields)
        # However often it stands there, one word among various numbers marks the missing ones.
        return 2 * len(words) <= len(fields) or (len(set(words)) == 1 and len(set(fields)) > 3)

    def _parse(self, name: str) -> Floats:
        text, mark = pa.array(self.table.fields[name].array), self._decimal_mark(name)
        other = ",."[mark == ","]
        with suppress(pa.ArrowInvalid):
            if mark == ".":
                return _cast(text)
            return _cast(pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", "."))
        odd = text.filter(pc.invert(pc.match_substring_regex(text, f"^(?:{NUMBER[mark]})$")))
        spellings = odd.unique().to_pylist()
        words = set(_words(spellings))
        mended = {f: plain(f) for f in spellings if f not in words and mark in decimal_marks(f)}
        if unread := [field for field in spellings if field not in mended]:
            mixed = [field for field in unread if field not in words]
            first = self.table.quote(name, pc.index(text, (mixed or unread)[0]).as_py())
            if mixed:
                raise self.table.error(f"{first} lacks the decimal mark {mark!r} of the others")
            count = pc.sum(pc.is_in(odd, pa.array(unread, text.type))).as_py()
            self.remarks[name] = f"Took {counted(count, 'word')} as missing, first {first}."
        better = pa.array(map(mended.get, spellings), text.type)
        place = pc.index_in(text, pa.array(spellings, text.type))
        text = pc.if_else(place.is_null(), text, better.take(place))
        digits = pc.replace_substring_regex(text, f"[{other} '’]", "")
        return _cast(pc.replace_substring(digits, ",", "."))

    def _decimal_mark(self, name: str) -> str:
        """The option, or else what this column, the other columns or an earlier file prove."""
        if self.options.decimal or not (marked := self._marked(name)):
            return self.options.decimal or "."
        mark = _proven_mark(marked) or self._shared_mark() or self.known.get("decimal")
        # Only values such as 1.234 are left. They are thousands only beside the likes of 987.
        column = self.table.fields[name]
        if not mark and ("," in "".join(marked) or column.str.fullmatch(r"[+-]?\d{3}").any()):
            field = self.table.quote(name, column.eq(marked[0]).fillna(False).argmax())
            raise self.table.error(
                f"{field} may have a decimal mark or a thousands mark:"
                " pass --decimal . or --decimal , to name the decimal mark"
            )
        self.settled["decimal"] = mark or "."
        return mark or "."

    def _marked_fields(self, name: str) -> list[str]:
        """Some of the column's numbers that have a point or a comma."""
        text = pa.array(self.table.fields[name].array)
        marked = pc.or_(pc.match_substring(text, "."), pc.match_substring(text, ","))
        return list(filter(decimal_marks, sample(text.filter(marked), 30)))

    def _shared_mark(self) -> str | None:
        texts = filter(self.is_numeric, filter(self.table.is_text, self.table.names[:50]))
        marks = {_proven_mark(self._marked(name)) for name in texts} - {None}
        return marks.pop() if len(marks) == 1 else None


def _words(fields: list[str]) -> list[str]:
    """The fields that are no numbers, or that have units which differ."""
    mixed = len({unit[0].strip() for f in fields if (unit := SUFFIX.search(f))}) > 1
    return [f for f in fields if not decimal_marks(f) or (mixed and SUFFIX.search(f))]


def _proven_mark(fields: list[str]) -> str | None:
    votes = Counter(marks for marks in map(decimal_marks, fields) if len(marks) == 1)
    return max(votes, key=votes.__getitem__, default=None)


def _cast(text: pa.Array) -> Floats:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
