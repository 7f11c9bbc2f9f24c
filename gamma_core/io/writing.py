"""Tables of results as files."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from gamma_core.files import replacing
from gamma_core.io.table import TEXT

# A spreadsheet runs a field that starts like this, unless it is a plain number.
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?"


def write_rows(rows: pd.DataFrame, path: Path) -> None:
    """Write Parquet, or a CSV that is safe to open in a spreadsheet."""
    with replacing(path) as temporary:
        if path.suffix.lower() == ".parquet":
            rows.to_parquet(temporary, index=False)
            return
        fields = [
            column if pd.api.types.is_numeric_dtype(column) else _inert(column.astype(TEXT))
            for _, column in rows.items()
        ]
        names = _inert(pd.Series(rows.columns, dtype=TEXT)).tolist()
        pyarrow.csv.write_csv(pa.table([pa.array(column) for column in fields], names), temporary)


def _inert(text: pd.Series) -> pd.Series:
    runs = text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER)
    return text.mask(runs.fillna(False), "'" + text)
