import itertools

import numpy as np
import pytest
from scipy import stats

from saltus.jit.native import bind
from saltus.numerics.random import discrete
from saltus.numerics.random.discrete import binomial, poisson
from saltus.numerics.random.stream import Stream


def leap(stream: Stream, count: int, p: float) -> float:
    return binomial(stream, count, p) + poisson(stream, count * p)


@pytest.mark.parametrize("count", [10, 1000])
def test_kernels_draw_from_plain_numbers(count):
    compiled, python = Stream(first=1, second=2), Stream(first=1, second=2)
    with np.errstate(over="ignore"):
        for _ in range(50):
            assert bind(leap)(compiled, count, 0.3) == leap(python, count, 0.3)


@pytest.mark.parametrize("mean", [discrete._SEARCH_BELOW, 30.5, 30.99, 47.3, 100, 1e3, 1e6])
def test_the_binomial_hat_and_squeeze_hold_in_the_poisson_limit(mean):
    b = 1.15 + 2.53 * mean**0.5
    a = -0.0873 + 0.0248 * b
    u = np.linspace(-0.4999, 0.4999, 100_001)
    us = 0.5 - abs(u)
    law = stats.poisson(mean)
    mass = law.pmf(np.floor((2 * a / us + b) * u + mean + 0.5)) / law.pmf(np.floor(mean))
    acceptance = mass * (a / us**2 + b) / ((2.83 + 5.1 / b) * mean**0.5)
    assert acceptance.max() <= 1
    assert acceptance[us >= 0.07].min() >= 0.92 - 4.2 / b


def test_the_hypergeometric_hat_holds_for_small_urns():
    for good, bad, sample in itertools.product([1, 2, 3, 5, 9, 20], [20, 21, 50, 400], range(1, 11)):
        law, counts = stats.hypergeom(good + bad, good, sample), np.arange(good + 1)
        masses = law.pmf(counts)
        farthest = abs(counts - law.mean()) + 0.5
        width = discrete._HAT_BASE + discrete._HAT_SLOPE * np.sqrt(law.var() + 0.5)
        assert np.all(farthest * np.sqrt(masses / masses.max()) <= width / 2)
