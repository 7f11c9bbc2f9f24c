"""The kinds of array that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.floating]  # float32, though type checkers take a quotient for float64
Integers = NDArray[np.int64]
