"""What tests share: the list of methods, the reference data, and comparisons in standard errors."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from saltus.simulation.methods import GENERAL, GENERAL_EXACT
from saltus.simulation.parts.integral import INTEGRATORS

METHODS = GENERAL_EXACT
LEAPING = tuple(name for name in GENERAL if name not in METHODS)
every_method = pytest.mark.parametrize("method", METHODS)
every_variable_rate = pytest.mark.parametrize("variable_rate", ["thinning", *INTEGRATORS])

SHARED = Path(__file__).parents[3] / "shared"
NETWORKS = SHARED / "data" / "networks"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")

# A right answer misses by this much once in 150,000 comparisons, and the suite makes thousands.
STANDARD_ERRORS = 4.5
LEAST_P_VALUE = 2 * stats.norm.sf(STANDARD_ERRORS)
LEAST_EXPECTED = 10  # in a cell of a chi-squared test


def normal_density(x, centre, width):
    return np.exp(-0.5 * ((x - centre) / width) ** 2) / (width * np.sqrt(2 * np.pi))


def _flat(sample):
    return np.asarray(sample, float).ravel()


def _assert_close(name, found, exact, error):
    assert abs(found - exact) <= STANDARD_ERRORS * error, f"{name} {found} ± {error:.2g}, not {exact}"


def assert_mean(sample, exact):
    sample = _flat(sample)
    _assert_close("mean", sample.mean(), exact, stats.sem(sample))


def assert_variance(sample, exact):
    """The standard error comes from the sample, which must therefore have hundreds of values."""
    sample = _flat(sample)
    _assert_close("variance", sample.var(ddof=1), exact, stats.sem((sample - sample.mean()) ** 2))


def assert_fraction(happened, exact):
    happened = _flat(happened)
    _assert_close("fraction", happened.mean(), exact, np.sqrt(exact * (1 - exact) / len(happened)))


def assert_frequencies(sample, probabilities):
    """Value i has `probabilities[i]`, and larger values share the rest. Rare neighbours are pooled."""
    sample, probabilities = _flat(sample), _flat(probabilities)
    assert (sample == np.rint(sample)).all(), "values are not whole"
    expected = len(sample) * np.append(probabilities, max(1 - probabilities.sum(), 0))
    found = np.bincount(np.minimum(sample, len(probabilities)).astype(int), minlength=len(expected))
    assert expected[found > 0].all(), "an impossible value occurred"
    firsts, pooled = [0], 0.0
    for value, count in enumerate(expected):
        pooled += count
        if pooled >= LEAST_EXPECTED:
            firsts, pooled = [*firsts, value + 1], 0.0
    found, expected = (np.add.reduceat(counts, firsts[:-1]) for counts in (found, expected))
    if len(expected) > 1:
        p_value = stats.chi2.sf(((found - expected) ** 2 / expected).sum(), len(expected) - 1)
        assert p_value >= LEAST_P_VALUE, f"frequencies {found}, not {expected.round()} (p={p_value:.2g})"


def assert_distribution(sample, law):
    """Compare the mean, variance and shape with a frozen SciPy distribution, of counts or continuous."""
    sample = _flat(sample)
    assert_mean(sample, law.mean())
    assert_variance(sample, law.var())
    if hasattr(law, "pmf"):
        values = np.arange(min(sample.min(), law.ppf(1e-12)), sample.max() + 1)
        assert_frequencies(sample - values[0], law.pmf(values))
    else:
        p_value = stats.kstest(sample, law.cdf).pvalue
        assert p_value >= LEAST_P_VALUE, f"the distribution differs (p={p_value:.2g})"
