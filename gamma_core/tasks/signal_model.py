"""The model that `gamma-sweep export` saves: a net together with the three tasks."""

from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike
from sklearn.base import clone

from gamma_core.arrays import Floats, Integers
from gamma_core.errors import UnsupportedError
from gamma_core.estimator import Estimator
from gamma_core.inputs import Lengths
from gamma_core.models.base import GammaModel
from gamma_core.models.stream import ChunkResult, Forecast

if TYPE_CHECKING:
    import pandas as pd

    from gamma_core import AnomalyDetector, Forecaster, RegimeFinder

_PARTS = ("net_", "forecaster_", "detector_", "regimes_")


@dataclass(eq=False, repr=False)
class SignalModel(Estimator):
    """A sweep's chosen net, whose forecasts and anomaly scores come from the tasks.

    `gamma-sweep export` saves one, and `load_model` returns it. Every method and attribute that is
    not listed here, such as `predict`, `order` or `prototypes_`, is the net's.

    Attributes
    ----------
    net_ : estimator
        The net.
    forecaster_, detector_, regimes_ : estimator or None
        The tasks. One is None if the data did not allow it, and the net then gives its own forecast
        or score.
    recent_
        The last rows of the data, from which a file that follows on takes its memory.

    Examples
    --------
    >>> from gamma_core import Forecaster, NeuralGas, SignalModel, datasets
    >>> x = datasets.mackey_glass(300)
    >>> model = SignalModel.of(NeuralGas(20).fit(x), Forecaster(horizon=3).fit(x), None, None)
    >>> model.predict(x).shape, model.forecast(x).mean.shape
    ((300,), (300, 3, 1))
    """

    if TYPE_CHECKING:
        net_: GammaModel
        forecaster_: Forecaster | None
        detector_: AnomalyDetector | None
        regimes_: RegimeFinder | None
        recent_: Floats | None

    @classmethod
    def of(
        cls,
        net: GammaModel,
        forecaster: "Forecaster | None",
        detector: "AnomalyDetector | None",
        regimes: "RegimeFinder | None",
    ) -> Self:
        """From parts that were fitted on the same channels."""
        model = cls()
        model._mark_fitted()
        model.net_, model.forecaster_ = net, forecaster
        model.detector_, model.regimes_ = detector, regimes
        model.recent_ = None
        return model

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "net_" not in vars(self):
            raise AttributeError(name)
        return getattr(self.net_, name)

    def __repr__(self, *_: Any) -> str:
        return f"SignalModel({', '.join(repr(vars(self).get(name)) for name in _PARTS)})"

    def __sklearn_clone__(self) -> Self:
        return deepcopy(self)

    def fit(
        self, X: Any, y: Any = None, lengths: Lengths = None, sequences: ArrayLike | None = None
    ) -> Self:
        """Fit all parts again, each with the parameters that it has."""
        parts = (getattr(self, name) for name in _PARTS)
        fitted = [part and clone(part).fit(X, y, lengths, sequences) for part in parts]
        self.__dict__ = self.of(*fitted).__dict__
        return self

    @property
    def horizon(self) -> int:
        return (self.forecaster_ or self.net_).horizon

    @property
    def threshold_(self) -> float:
        return self._scorer.threshold_

    @threshold_.setter
    def threshold_(self, value: float) -> None:
        self._scorer.threshold_ = value

    def forecast(
        self, X: Any, steps: int | None = None, lengths: Lengths = None, **options: Any
    ) -> Forecast:
        """See `Forecaster.forecast`."""
        return (self.forecaster_ or self.net_).forecast(X, steps, lengths, **options)

    def anomaly_score(self, X: Any, lengths: Lengths = None, **options: Any) -> Floats:
        """See `AnomalyDetector.anomaly_score`."""
        return self._scorer.anomaly_score(X, lengths, **options)

    def anomalies(self, X: Any, lengths: Lengths = None, **options: Any) -> "pd.DataFrame":
        """See `AnomalyDetector.anomalies`."""
        return self._scorer.anomalies(X, lengths, **options)

    def calibrate(self, X: Any, lengths: Lengths = None, false_alarms: float = 0.005) -> Self:
        """See `AnomalyDetector.calibrate`."""
        self._scorer.calibrate(X, lengths, false_alarms)
        return self

    def predict_regime(self, X: Any, lengths: Lengths = None) -> Integers:
        """See `RegimeFinder.predict`."""
        if self.regimes_ is None:
            raise UnsupportedError("this model's data did not allow regimes to be found")
        return self.regimes_.predict(X, lengths)

    def stream(self) -> "SignalStream":
        """A reader for one sequence that arrives in chunks."""
        return SignalStream(self)

    @property
    def _scorer(self) -> Any:
        return self.detector_ or self.net_


class SignalStream:
    """A net's stream, with the forecaster's forecasts and the detector's first scores."""

    def __init__(self, model: SignalModel) -> None:
        self._net = model.net_.stream()
        self._forecaster = model.forecaster_ and model.forecaster_.stream()
        self._detector = model.detector_ and model.detector_.stream()

    def reset(self) -> None:
        """Start a new sequence, as after a gap."""
        for stream in filter(None, (self._net, self._forecaster, self._detector)):
            stream.reset()

    def push(self, chunk: Any) -> ChunkResult:
        """Read the next rows. A refused chunk leaves the stream as it was."""
        result = self._net.push(chunk)
        if self._forecaster:
            result = result._replace(forecast=self._forecaster.push(chunk))
        if self._detector:
            result = result._replace(anomaly_scores=self._detector.push(chunk).anomaly_scores)
        return result
