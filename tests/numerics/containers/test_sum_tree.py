import numpy as np
import pytest

from saltus.numerics.containers.sum_tree import ROOT, descend, set_weight, tree


def find(state, position):
    node = ROOT
    for _ in range(state.depth):
        node, position = descend(state, node, position)
    return node - state.first, position


@pytest.mark.parametrize("size", [1, 2, 4, 5, 16, 17, 70])
def test_every_position_leads_to_the_leaf_that_holds_it(size):
    state, weights, generator = tree(size), np.zeros(size, int), np.random.default_rng(size)
    for leaf in [*generator.integers(size, size=3 * size), size - 1]:
        weights[leaf] = generator.integers(4) + (leaf == size - 1)
        set_weight(state, leaf, weights[leaf])
    expected = [(leaf, into) for leaf, weight in enumerate(weights) for into in range(weight)]
    assert [find(state, position) for position in range(state.total)] == expected


def test_a_huge_weight_leaves_no_trace():
    state = tree(30)
    for leaf, weight in [(3, 1), (29, 2**62), (29, 0)]:
        set_weight(state, leaf, weight)
    assert state.total == 1
    assert find(state, 0) == (3, 0)
