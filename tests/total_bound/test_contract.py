"""The NumPy sampler."""

import numpy as np
import pytest
from scipy import stats

from saltus.errors import ModelError
from saltus.thinning import NumpyThinningSampler


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_samples_are_exponential_and_uniform_and_independent(dtype):
    sampler, draws = NumpyThinningSampler(1), 5000
    samples = [sampler(np.asarray(4, dtype), index) for index in range(draws)]
    assert all(
        type(value) is np.ndarray and (value.shape, value.dtype) == ((), dtype) for value in samples[0]
    )
    waits, uniforms = np.array(samples, float).T
    assert stats.kstest(4 * waits, "expon").pvalue > 1e-3
    assert stats.kstest(uniforms, "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(waits, uniforms)[0, 1]) < 4 / np.sqrt(draws)


def test_seed_or_generator_fixes_the_stream():
    seeds = 1, np.random.default_rng(1), 2
    first, same, other = (NumpyThinningSampler(seed=seed)(np.asarray(1.0), 0) for seed in seeds)
    assert first == same != other


@pytest.mark.parametrize("seed", [-1, 1.5, "one"])
def test_bad_seed_is_refused(seed):
    with pytest.raises(ModelError, match="seed is"):
        NumpyThinningSampler(seed)
