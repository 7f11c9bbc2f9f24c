"""The likeliest sequence of regimes, when every switch has the same cost."""

import numpy as np
from numpy.typing import NDArray

from gamma_core.arrays import Floats, Integers
from gamma_core.kernels.jit import kernel


@kernel
def viterbi(
    winners: NDArray[np.int32],
    starts: Integers,
    evidence: Floats,
    cost: float,
    path: Integers,
) -> None:
    """Write each step's regime to `path`. `winners` is (step, net), `evidence` (unit, regime)."""
    n_regimes = evidence.shape[1]
    switched = np.empty((len(winners), n_regimes), np.bool_)
    for sequence in range(len(starts) - 1):
        score, leader = np.zeros(n_regimes), 0
        for step in range(starts[sequence], starts[sequence + 1]):
            by_switch = score[leader] - cost
            for regime in range(n_regimes):
                switched[step, regime] = by_switch > score[regime]
                score[regime] = max(score[regime], by_switch)
                for net in range(winners.shape[1]):
                    score[regime] += evidence[winners[step, net], regime]
            for regime in range(n_regimes):
                if score[regime] > score[leader]:
                    leader = regime
            path[step] = leader
        for step in range(starts[sequence + 1] - 1, starts[sequence], -1):
            if not switched[step, path[step]]:
                path[step - 1] = path[step]
