from . import datasets as datasets
from . import metrics as metrics
from . import plot as plot
from .errors import InputError as InputError
from .metrics.significance import recurrence_with_surrogates as recurrence_with_surrogates
from .models.growing.gcs import GrowingCellStructures as GrowingCellStructures
from .models.growing.gng import GrowingNeuralGas as GrowingNeuralGas
from .models.neural_gas import NeuralGas as NeuralGas
from .models.som import SOM as SOM
from .registry import register_generator as register_generator
from .registry import register_measure as register_measure
from .registry import register_model as register_model
from .storage import load_model as load_model
from .sweep.cell import Cell as Cell
from .sweep.choose import choose_cell as choose_cell
from .sweep.results import iter_cells as iter_cells
from .sweep.results import load_cell as load_cell
from .sweep.results import open_cube as open_cube
from .sweep.run.shipped import SNAKEFILE as SNAKEFILE
from .tasks.anomaly.detector import AnomalyDetector as AnomalyDetector
from .tasks.forecast.evaluation import compare_forecasts as compare_forecasts
from .tasks.forecast.forecaster import Forecaster as Forecaster
from .tasks.regimes.finder import RegimeFinder as RegimeFinder
from .tasks.signal_model import SignalModel as SignalModel

__version__: str
