import numpy as np
import pytest

from saltus import ModelError
from saltus.codegen import elimination
from saltus.numerics import sparse_lu as sparse

SHIFTS = np.array([3, 2 + 1j, 1 + 4j, 5 - 2j])


def factored(matrix, diagonal, group):
    rows, columns = matrix.nonzero()
    pattern, listed = elimination.pattern(rows, columns, np.arange(len(matrix)), group)
    lu, shifts = sparse.factors(pattern), np.append(SHIFTS.real, SHIFTS.imag)
    with np.errstate(all="ignore"):
        return lu, sparse.factor(lu, matrix[rows, columns][listed], diagonal[np.argsort(pattern.row)], shifts)


def assert_solves(matrix, diagonal, group):
    lu, singular = factored(matrix, diagonal, group)
    sides = np.random.default_rng(1).normal(size=(len(matrix), 2, sparse.SYSTEMS))
    work = lu.work.reshape(sides.shape)
    work[lu.pattern.row] = sides
    sparse.solve(lu)
    assert singular == sparse.REGULAR
    for system, shift in enumerate(SHIFTS):
        found = work[lu.column, :, system] @ [1, 1j]
        expected = np.linalg.solve(shift * np.diag(diagonal) - matrix, sides[..., system] @ [1, 1j])
        np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("density", [0.05, 0.2, 1])
def test_solutions_match_dense_ones(density):
    rng = np.random.default_rng(0)
    assert_solves(rng.normal(size=(20, 20)) * (rng.random((20, 20)) < density), np.ones(20), np.arange(20))


def test_pivots_are_exchanged_within_a_group():
    matrix = np.array([[1, 2, 0, 0], [1, 1e-20, 3, 1], [0, 2, 1e-20, 5], [0, 1, 1, 1e-20]])
    assert_solves(matrix, np.array([1.0, 0, 0, 0]), np.array([0, 1, 1, 1]))


def test_a_pivot_that_is_only_rounding_is_singular():
    assert factored(np.array([[0.1, 0.7], [0.3, 2.1]]), np.zeros(2), np.zeros(2, int))[1] == 1


def test_a_ring_with_a_hub_fills_in_linearly():
    size, sites = 3000, np.arange(1, 3000)
    rows, columns = np.tile(sites, 2), np.append(np.roll(sites, 1), 0 * sites)
    pattern, _ = elimination.pattern(rows, columns, np.arange(size), np.arange(size))
    assert len(pattern.filled.items) <= 7 * size


def test_too_much_fill_is_refused(monkeypatch):
    monkeypatch.setattr(elimination, "MAX_FILL", 100)
    with pytest.raises(ModelError, match="so densely"):
        factored(np.ones((20, 20)), np.ones(20), np.arange(20))
