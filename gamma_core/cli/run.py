"""`gamma-sweep run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from gamma_core.cli.file_options import reads_files
from gamma_core.cli.options import RESULTS, Out
from gamma_core.errors import InputError
from gamma_core.sweep.run.shipped import PAPER_CONFIG

if TYPE_CHECKING:
    from gamma_core.sweep.config.sources import Source
    from gamma_core.sweep.store.folder import Folder

Files = Annotated[list[Path] | None, Argument(metavar="CONFIG.yaml | DATAFILE")]
Workers = Annotated[int | None, Option(min=1, help="Worker processes. Default: one for each CPU.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only say what would be trained, and its cost.")]
Horizon = Annotated[
    str | None, Option(help="How far to forecast: rows, or a duration such as 48h.")
]
Target = Annotated[str | None, Option(help="The columns to forecast, such as a,b. Default: all.")]


@reads_files()
def run(
    files: Files = None,
    out: Out = RESULTS,
    workers: Workers = None,
    dry_run: DryRun = False,
    horizon: Horizon = None,
    target: Target = None,
    *,
    options: dict[str, Any],
) -> None:
    """Run a config, or find forecasts, regimes and unusual rows in data files.

    With neither, run the papers' sweeps. Only what is missing is trained, so the same command
    extends or resumes a sweep.
    """
    from gamma_core.sweep.run import stepping

    if not dry_run:  # there is nearly always work, and its imports take longer than finding it
        stepping.expect("train")

    from gamma_core.sweep.plan import status
    from gamma_core.sweep.run.launch import execute
    from gamma_core.sweep.run.state import plan_run, started
    from gamma_core.sweep.store.folder import Folder

    folder = Folder(out)
    source = load_source(files or [PAPER_CONFIG], options, folder)
    if horizon or target:
        source = source.with_tasks(horizon=horizon, targets=target and target.split(","))
    planned = plan_run(source, folder)
    if dry_run:
        print(*status.dry_run(planned), sep="\n")
        return
    if workers:
        cluster = planned.config.cluster.model_copy(update={"workers": workers})
        planned = planned._replace(config=planned.config.model_copy(update={"cluster": cluster}))
    with started(planned, source) as run:
        raise Exit(execute(run))


def load_source(files: list[Path], options: dict[str, Any], folder: "Folder") -> "Source":
    from gamma_core.sweep.config.sources import CONFIG_SUFFIXES, from_config, from_data

    configs = [path for path in files if path.suffix.lower() in CONFIG_SUFFIXES]
    if not configs:
        return from_data(files, options, folder)
    if len(files) > 1:
        raise InputError(f"{configs[0]} is a config, so it must be the only file")
    if options:
        raise InputError(f"in a config, `{next(iter(options))}` goes under its dataset")
    return from_config(configs[0])
