"""How people write numbers, dates and nothing. The patterns suit both `re` and Arrow's RE2."""

import re
import unicodedata

MISSING = frozenset(
    spelling
    for word in (
        *("", "-", "--", "—", "?", ".", "NA", "N/A", "NaN", "NaT", "<NA>", "null", "None", "\\N"),
        *("inf", "-inf", "+inf", "Infinity", "-Infinity"),
        *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
    )
    for spelling in (word, word.lower(), word.upper(), word.title())
)


def _number(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    return rf"[+-]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?"
DAY_MONTH_YEAR = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)"

_MONTH_NAME = f"(?:{'|'.join(MONTHS)})[a-z]*"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)",
    r"\d{4}[-/]\d\d?|\d\d?[-/]\d{4}|\d{4}[- ]?q[1-4]",
    rf"(?:[a-z]+,? )?(?:\d{{1,4}}[-/. ]*)?{_MONTH_NAME}[-/., ]+\d[-\d, ]*",
    rf"\d{{4}}[- ]{_MONTH_NAME}",
)
DATE = rf"(?i:(?:{'|'.join(_DAYS)})(?:,?[ t_]+\d[\d:.,]*[-+\w: ]*)?|\d{{8}}t\d{{4,6}}z?)"

_VALUE = re.compile("|".join([*NUMBER.values(), DATE, CLOCK]))
_ORNAMENTS = str.maketrans("−–", "--", "()$€£¥%")


def is_value(field: str) -> bool:
    """Whether a field holds a number, date or time of day, as opposed to a word or nothing."""
    plain = unicodedata.normalize("NFKC", field).translate(_ORNAMENTS)
    return _VALUE.fullmatch(plain.strip().rstrip("-")) is not None
