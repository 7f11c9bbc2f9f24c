"""The fits whose bits are pinned, and the models whose files are kept."""

import hashlib

import numpy as np

from gamma_core import SOM, GrowingCellStructures, GrowingNeuralGas, NeuralGas, datasets

PINNED = {
    "merge_som": (SOM, {"order": 1, "beta": 0.6, "n_units": 100, "epochs": 10}),
    "gamma_som": (SOM, {"order": 6, "beta": 0.1, "n_units": 100}),
    "oblong_som": (SOM, {"order": 2, "shape": (15, 30), "epochs": 3, "downsample": 2}),
    "merge_gas": (NeuralGas, {"order": 1, "beta": 0.6, "n_units": 30, "epochs": 10}),
    "gamma_gas": (NeuralGas, {"order": 6, "beta": 0.1, "n_units": 100}),
    "large_gas": (NeuralGas, {"order": 16, "n_units": 400, "epochs": 3, "detrend": 50}),
    "static_gng": (GrowingNeuralGas, {"n_units": 40, "epochs": 20}),
    "gamma_gng": (GrowingNeuralGas, {"order": 3, "n_units": 40, "epochs": 20}),
    "static_gcs": (GrowingCellStructures, {"n_units": 60, "epochs": 20, "removal": 0.002}),
    "gamma_gcs": (GrowingCellStructures, {"order": 3, "n_units": 40, "epochs": 20}),
}


def signal(rows=600):
    return np.hstack([datasets.mackey_glass(rows), datasets.rossler(rows)])


def bits(name):
    kind, params = PINNED[name]
    model = kind(**params, random_state=1).fit(signal(), lengths=[250, 350])
    return hashlib.sha256(model.prototypes_.tobytes()).hexdigest()[:16]
