"""Counts large enough for owners to have ranges, and paths long enough for full rounds."""

import numpy as np
from scipy import stats
from support import assert_distribution, assert_frequencies

import saltus as sl


def test_a_long_group_shares_its_owner_by_its_rates():
    rates = np.arange(37.0) % 5
    A, B = sl.species(A=20_000), sl.species(B=np.zeros(len(rates)), dims="kind")
    model = sl.Model(sl.Jump(A >> B, k=sl.constant(rates, dims="kind")))
    end = sl.solve(
        model, (0, 1 / rates.sum()), t_eval=[1 / rates.sum()], paths=500, seed=1, method="factored"
    )
    assert_distribution(end.A, stats.binom(20_000, np.exp(-1)))
    assert_frequencies(
        np.repeat(range(len(rates)), end.B[:50].sum("path")[0].astype(int)), rates / rates.sum()
    )


def test_binding_of_many_molecules_reaches_detailed_balance():
    A, B, C = sl.species(A=60, B=90, C=0)
    model = sl.Model(sl.Jump(A + B >> C, k=0.02), sl.Jump(C >> A + B, k=1.0))
    end = sl.solve(model, (0, 10), t_eval=[10], paths=10_000, seed=1, method="factored")
    bound = np.arange(60)
    weights = np.cumprod([1, *(0.02 * (60 - bound) * (90 - bound) / (bound + 1))])
    assert_frequencies(end.C, weights / weights.sum())
