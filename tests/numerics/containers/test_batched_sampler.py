import numpy as np
from scipy import stats
from support import assert_distribution, assert_frequencies

from saltus.numerics.containers.batched_sampler import LONGEST_ROUND, clear, deal, pick, reweigh, settle, urn
from saltus.numerics.random.stream import Stream, seed_stream, uniform


def weigh(state, weights):
    for leaf, weight in enumerate(weights):
        reweigh(state, leaf, weight)


@np.errstate(all="ignore")
def rounds(count, frozen, *later):
    """The points of rounds in which the weights change straight after the deal, and the urn."""
    state, stream, points = urn(len(frozen)), Stream(), []
    seed_stream(stream, 1, 0)
    clear(state)
    for _ in range(count):
        weigh(state, frozen)
        settle(state)
        deal(state, stream)
        for weights in later:
            weigh(state, weights)
        while state.turn < state.turns:
            points.append(pick(state, uniform(stream) * (state.tree.total + state.surplus)))
    return points, state


def test_points_under_the_present_weights_are_uniform_whatever_was_frozen():
    frozen, present = np.array([[3, 0, 5, 1, 2, 0], [0, 4, 2, 1, 6, 0]])
    points, state = rounds(2000, frozen, [9, 1, 0, 0, 9, 9], present)
    assert state.tree.total + state.surplus == np.maximum(frozen, present).sum()
    leaves, shares = np.transpose([(leaf, at / present[leaf]) for leaf, at in points if at < present[leaf]])
    assert_frequencies(leaves, present / present.sum())
    assert_distribution(shares, stats.uniform())


def test_rounds_are_long_only_while_the_weights_hold():
    assert rounds(40, [1, 2])[1].turns == LONGEST_ROUND
    assert rounds(40, [1, 2], [1000, 2])[1].turns == 1
