"""Chebyshev series on [-1, 1]: fitting, integrating and inverting.

A fit at n first-kind points costs n² operations, and a value n (Clenshaw, Math. Comput. 9:118, 1955).
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.structs import Reals, Struct, Table

MAX_ITERATIONS = 400  # of a root search; bisection needs fewer in any precision in use


class Basis(Table):
    size: int
    nodes: Reals  # increasing, as fractions of the panel
    transform: Reals  # row k weighs the samples for coefficient k
    epsilon: float


class Series(Struct):
    """A function as Σ terms[k] T_k, and its integral from -1 as Σ integral[k] T_k."""

    basis: Basis
    samples: Reals
    terms: Reals  # has room for `size + 2` coefficients
    integral: Reals  # has room for `size + 2` coefficients


def basis(size: int) -> Basis:
    """Everything that depends on the number of nodes or on the precision."""
    angles = np.pi * (np.arange(size)[::-1] + 0.5) / size
    transform = 2 / size * np.cos(np.outer(np.arange(size), angles))
    transform[0] /= 2
    return Basis(
        size=size, nodes=np.cos(angles / 2) ** 2, transform=transform.ravel(), epsilon=np.finfo(float).eps
    )


def series(size: int) -> Series:
    return Series(
        basis=basis(size), samples=np.zeros(size), terms=np.zeros(size + 2), integral=np.zeros(size + 2)
    )


@inline
def interpolate(series: Series) -> None:
    """Compute the Chebyshev coefficients, `terms`, from the samples."""
    size = series.basis.size
    for k in range(size):
        term = 0.0
        for j in range(size):
            term += series.basis.transform[k * size + j] * series.samples[j]
        series.terms[k] = term


@inline
def level(series: Series, value: float) -> None:
    """Make the series a constant function."""
    for k in range(series.basis.size):
        series.terms[k] = 0.0 if k else value


@outline
def integrate(series: Series) -> float:
    """Compute the coefficients of the integral from `terms`. Returns the function's mean."""
    terms, integral, mean = series.terms, series.integral, 0.0
    integral[0] = 0.0
    for k in range(1, series.basis.size + 1):
        integral[k] = ((2 * terms[0] if k == 1 else terms[k - 1]) - terms[k + 1]) / (2 * k)
        integral[0] += integral[k] if k % 2 else -integral[k]
        mean += integral[k] if k % 2 else 0.0
    return mean


@outline
def clenshaw(terms: Reals, degree: int, x: float) -> float:
    near = far = 0.0
    for k in range(degree, 0, -1):
        near, far = 2 * x * near + (terms[k] - far), near
    return x * near + (terms[0] - far)


@inline
def invert(series: Series, area: float, low: float, guess: float) -> float:
    """Where, from `low` on, the integral is `area`: Newton's method, kept in a bracket by bisection."""
    high, x, size = 1.0, max(guess, low), series.basis.size
    for _ in range(MAX_ITERATIONS):
        excess = clenshaw(series.integral, size, x) - area
        if not excess:
            break
        low, high = (low, x) if excess > 0 else (x, high)
        step = excess / clenshaw(series.terms, size - 1, x)
        if abs(step) <= 4 * series.basis.epsilon or high - low <= series.basis.epsilon:
            break
        x = x - step if low < x - step < high else (low + high) / 2
    return x
