from math import inf

import mpmath
import pytest

from saltus.numerics.random.functions import log_rising, softplus_step


@pytest.mark.parametrize("z", [1e-9, 1.0, 2.5, 9.99, 10.0, 1e3, 1e15])
@pytest.mark.parametrize("steps", [-999.0, -0.5, 0.0, 1.0, 7.0, 1e8])
def test_log_rising_errs_only_in_proportion_to_its_steps(z, steps):
    with mpmath.workdps(50):
        end = mpmath.mpf(z) + steps
        exact = float(mpmath.loggamma(end) - mpmath.loggamma(z)) if end > 0 else inf
    assert log_rising(z, steps) == pytest.approx(exact, rel=1e-14, abs=1e-13)


@pytest.mark.parametrize("start", [-600.0, -3.0, 0.0, 40.0, 1e4])
@pytest.mark.parametrize("step", [-2e3, -1.0, -1e-12, 0.9, 2e3])
def test_softplus_steps_are_precise(start, step):
    with mpmath.workdps(50):
        exact = mpmath.log1p(mpmath.exp(mpmath.mpf(start) + step)) - mpmath.log1p(mpmath.exp(start))
    assert softplus_step(start, step) == pytest.approx(float(exact), rel=1e-14, abs=0)
