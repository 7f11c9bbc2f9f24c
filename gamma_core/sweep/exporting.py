"""A cell, made into a model that can be used on new files."""

from typing import Any

from gamma_core.errors import InputError
from gamma_core.io.answers.new_file import ending_of
from gamma_core.registry import MODELS
from gamma_core.sweep.analysis import analysis_of
from gamma_core.sweep.config.tasks import TaskSettings
from gamma_core.sweep.results import Results
from gamma_core.tasks.signal_model import SignalModel

_RECENT_ROWS = 2_000  # more than any task looks back, but for a very long season


def exported(results: Results, sweep: str, coords: dict[str, Any]) -> Any:
    """For a time series a `SignalModel`, and for a point cloud the net."""
    if (name := coords["model"]) not in MODELS or not MODELS[name].is_ours:
        raise InputError(
            f"`{name}` is a plugin's model, which cannot be saved as arrays; choose one of ours"
            " with --cell model=..., or take it from `load_cell` in Python"
        )
    net, declared = results.model(sweep, **coords), results.config(sweep)[0]
    data = {"name": coords["dataset"], **{axis: coords[axis] for axis in declared.data_grid}}
    dataset = results.dataset(sweep, **data)
    net.metadata_["dataset"] = net.metadata_["dataset"] | {"path": None}
    if not dataset.generated:
        signal = dataset.signal
        net.metadata_ |= {"step": list(signal.step or ()), "conventions": signal.conventions}
    if not dataset.temporal:
        return net
    # With no `tasks` to say how far to see, it sees as far as its net did.
    reach = min(net.horizon * net.downsample, dataset.part("test").typical_length - 1)
    settings = declared.tasks or TaskSettings(horizon=max(reach, 1), targets=None)
    tasks = analysis_of(results.layout, results.dataset_id(sweep, **data), dataset, settings)
    model = SignalModel.of(net, tasks.forecaster, tasks.detector, tasks.regimes)
    recent, next_time = ending_of(dataset.signal, _RECENT_ROWS)
    if next_time:
        model.recent_, net.metadata_["next_time"] = recent, next_time
    return model
