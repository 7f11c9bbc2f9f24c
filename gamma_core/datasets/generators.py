"""Chaotic and random series whose true state is known.

The chaotic ones use only +, −, × and ÷, in a fixed order: a last bit that depended on the CPU's
library of powers would grow into another trajectory.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.errors import InputError

Floats = NDArray[np.float64]
Point = tuple[float, float, float]


def mackey_glass(length: int = 1000, *, noise: float = 0.0, seed: int = 0) -> Floats:
    """dx/dt = 0.2 x(t−17) / (1 + x(t−17)¹⁰) − 0.1 x, sampled every 3, as (length, 1).

    `noise` is the standard deviation of added white noise, as a share of the series' own.
    `seed` picks the initial condition and the noise. The other generators take the same arguments.
    """
    return generate("mackey_glass", length, noise, seed)[0]


def rossler(length: int = 1000, *, noise: float = 0.0, seed: int = 0) -> Floats:
    """x of the Rössler system with a = b = 0.2 and c = 5.7, sampled every 0.25."""
    return generate("rossler", length, noise, seed)[0]


def lorenz(length: int = 1000, *, noise: float = 0.0, seed: int = 0) -> Floats:
    """x of the Lorenz system with σ = 10, ρ = 28 and b = 8/3, sampled every 0.05."""
    return generate("lorenz", length, noise, seed)[0]


def logistic(length: int = 1000, *, noise: float = 0.0, seed: int = 0) -> Floats:
    """The logistic map x ← 3.99 x (1 − x): chaotic, yet the present sample says everything."""
    return generate("logistic", length, noise, seed)[0]


def ar1(length: int = 1000, *, noise: float = 0.0, seed: int = 0) -> Floats:
    """x ← 0.9 x + unit white noise: correlated, yet the present sample says everything."""
    return generate("ar1", length, noise, seed)[0]


def white_noise(length: int = 1000, *, noise: float = 0.0, seed: int = 0) -> Floats:
    """Independent standard normal samples."""
    return generate("white_noise", length, noise, seed)[0]


def generate(name: str, length: int, noise: float = 0.0, seed: int = 0) -> tuple[Floats, Floats]:
    """The observed series (length, 1), and the noiseless state (length, dimension) behind it."""
    if length < 1 or not noise >= 0 or seed < 0:
        raise InputError(f"{name} needs length ≥ 1, noise ≥ 0 and seed ≥ 0")
    system = SYSTEMS[name]
    state = system.states(length, seed)
    observed = state[:, :1].copy()
    if noise:
        draws = np.random.default_rng([seed, 1]).standard_normal(observed.shape)
        observed += noise * system.spread * draws
    return observed, state


def _mackey_glass_states(length: int, seed: int) -> Floats:
    """Runge-Kutta with dt = 0.1. The state is the last 17 time units, taken at six points.

    The delayed term is known one delay ahead, and the rest is linear. So a whole delay of steps
    is the recursion x ← decay · x + drive, which one cumulative sum solves.
    """
    dt, delay, stride, transient = 0.1, 170, 30, 10_000

    def feedback(past: Floats) -> Floats:
        square = past * past
        fourth = square * square
        return 0.2 * past / (1 + fourth * fourth * square)

    def step(now: float, early: float, middle: float, late: float) -> float:
        k1 = early - 0.1 * now
        k2 = middle - 0.1 * (now + dt / 2 * k1)
        k3 = middle - 0.1 * (now + dt / 2 * k2)
        k4 = late - 0.1 * (now + dt * k3)
        return now + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

    decay, early, middle, late = (step(*unit) for unit in np.eye(4))
    decays = np.cumprod(np.full(delay, decay))
    samples = delay + 1 + transient + stride * np.arange(length)
    x = np.full(samples[-1] + delay + 1, 1.2 + _displacement(seed))
    for now in range(delay, samples[-1], delay):
        past = x[now - delay : now + 1]
        ends = feedback(past)
        drive = early * ends[:-1] + middle * feedback((past[:-1] + past[1:]) / 2) + late * ends[1:]
        x[now + 1 : now + delay + 1] = decays * (x[now] + np.cumsum(drive / decays))
    return x[samples[:, None] - np.arange(0, delay + 1, delay // 5)]


def _rossler_states(length: int, seed: int) -> Floats:
    def slope(x: float, y: float, z: float) -> Point:
        return -y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)

    return _flow(slope, (1 + 10 * _displacement(seed), 1.0, 1.0), 0.05, length)


def _lorenz_states(length: int, seed: int) -> Floats:
    def slope(x: float, y: float, z: float) -> Point:
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    return _flow(slope, (1 + 10 * _displacement(seed), 1.0, 1.0), 0.01, length)


def _flow(slope: Callable[..., Point], start: Point, dt: float, length: int) -> Floats:
    """Runge-Kutta, sampled every five steps after a transient of 1,000 samples."""
    x, y, z = start
    half, sixth, transient = dt / 2, dt / 6, 1000
    states = np.empty((transient + length, 3))
    for n in range(len(states)):
        for _ in range(5):
            x1, y1, z1 = slope(x, y, z)
            x2, y2, z2 = slope(x + half * x1, y + half * y1, z + half * z1)
            x3, y3, z3 = slope(x + half * x2, y + half * y2, z + half * z2)
            x4, y4, z4 = slope(x + dt * x3, y + dt * y3, z + dt * z3)
            x += sixth * (x1 + 2 * (x2 + x3) + x4)
            y += sixth * (y1 + 2 * (y2 + y3) + y4)
            z += sixth * (z1 + 2 * (z2 + z3) + z4)
        states[n] = x, y, z
    return states[transient:]


def _logistic_states(length: int, seed: int) -> Floats:
    start = 0.2 + _displacement(seed)
    orbit = accumulate(range(length + 99), lambda x, _: 3.99 * x * (1 - x), initial=start)
    return np.fromiter(orbit, float)[100:, None]


def _ar1_states(length: int, seed: int) -> Floats:
    shocks = _white_noise_states(length + 200, seed).ravel().tolist()
    return np.fromiter(accumulate(shocks, lambda x, shock: 0.9 * x + shock), float)[200:, None]


def _white_noise_states(length: int, seed: int) -> Floats:
    return np.random.default_rng(seed).standard_normal((length, 1))


def _displacement(seed: int) -> float:
    """A shift of the initial condition, under 0.3: none for seed 0, another for every other."""
    return 0.3 * (seed * 0.6180339887498949 % 1)


class System(NamedTuple):
    states: Callable[[int, int], Floats]
    interval: float  # between samples, in the equation's time
    spread: float  # long-run standard deviation: fixed, so that noise does not depend on length


SYSTEMS = {
    "mackey_glass": System(_mackey_glass_states, 3.0, 0.226),
    "rossler": System(_rossler_states, 0.25, 5.1),
    "lorenz": System(_lorenz_states, 0.05, 7.9),
    "logistic": System(_logistic_states, 1.0, 0.34),
    "ar1": System(_ar1_states, 1.0, 2.29),
    "white_noise": System(_white_noise_states, 1.0, 1.0),
}
