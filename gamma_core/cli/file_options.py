"""The options that say how to read a data file, for every command that reads one."""

from typing import Annotated, Any

from typer import Option


def _option(flags: str, text: str) -> Any:
    return Option(flags, help=text, rich_help_panel="Reading a data file", show_default=False)


Columns = Annotated[str | None, _option("--columns", "The columns to use, such as a,b.")]
Time = Annotated[str | None, _option("--time", "The time column(s), or none for row order.")]
Id = Annotated[str | None, _option("--id", "The column(s) that name each row's series, or none.")]
Label = Annotated[str | None, _option("--label", "A column of known classes, never trained on.")]
Points = Annotated[bool, _option("--points", "Rows are points to cluster, in no order.")]
Header = Annotated[bool | None, _option("--header/--no-header", "Whether the columns have names.")]
Decimal = Annotated[str | None, _option("--decimal", "The decimal mark: . or ,")]
DayFirst = Annotated[bool | None, _option("--dayfirst/--monthfirst", "How to read 01/02/2024.")]
Missing = Annotated[list[float] | None, _option("--missing", "A number that means no value.")]
Sheet = Annotated[str | None, _option("--sheet", "The sheet of a workbook.")]


def read_options(*, points: bool = False, **given: Any) -> dict[str, Any]:
    """The options that were given, as a dataset's entry in a config would hold them."""
    options = {name: value for name, value in given.items() if value is not None}
    for name in options.keys() & {"columns", "time", "id"}:
        names = [part.strip() for part in options[name].split(",")]
        options[name] = [] if names == ["none"] else names
    return {**options, "temporal": False} if points else options
