"""`gamma-sweep encode`: apply a saved model to a data file."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from gamma_core.cli.file_options import reads_files
from gamma_core.errors import InputError


@reads_files(without=("label", "points"))
def encode(
    model: Annotated[Path, Argument(help="A model that `export` saved.", metavar="MODEL")],
    data: Annotated[Path, Argument(help="A data file with the model's columns.", metavar="FILE")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="A .csv or .parquet file; by default FILE-encoded.csv."),
    ] = None,
    steps: Annotated[int, Option(min=0, help="How many steps ahead to forecast.")] = 1,
    *,
    options: dict[str, Any],
) -> None:
    """Write each row's state, forecast and anomaly score beside its timestamp."""
    out = out or Path(f"{data.stem}-encoded.csv")
    if not model.is_file():
        raise InputError(f"{model}: no such file; `gamma-sweep export` saves a model")
    for source in (model, data):
        if source.exists() and out.exists() and out.samefile(source):
            raise InputError(f"{out} is an input of this command: give another --out")
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"{out}: --out must name a .csv or .parquet file")

    from gamma_core.io.encoding import encoded_rows, read_for
    from gamma_core.io.writing import write_rows
    from gamma_core.storage import load_model

    fitted = load_model(model)
    reading = read_for(fitted, data, options)
    rows = encoded_rows(fitted, reading, steps)
    write_rows(rows, out)
    for note in reading.signal.notes:
        echo(note)
    kept = " Rows left out are there too, without results." * (len(rows) > len(reading.signal))
    echo(f"Wrote {len(rows):,} rows to {out}.{kept}")
