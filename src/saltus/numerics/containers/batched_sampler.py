"""Sampling from changing weights, a round of picks at a time: O(log n) each.

One search of a tree is a chain of dependent loads, but searches side by side keep the processor and the
memory busy. So the tree is frozen for a round, and all the round's picks are drawn from it at once.

A pick is a leaf and a height. It is uniform under the frozen weights plus the surplus, which is what leaves
have gained since the round began. The caller rejects a height above its leaf's present weight, so accepted
picks follow the present weights. Rounds shorten when the weights change quickly.
"""

import numpy as np

from saltus.jit.native import inline
from saltus.jit.structs import Indices, Longs, Reals, Struct
from saltus.numerics.containers.sum_tree import ROOT, Tree, descend, empty, set_weight, tree
from saltus.numerics.random.stream import Stream, uniform

LONGEST_ROUND = 32
TURNS_PER_MISS = 8  # rounds shorten if more than one pick in this many falls in the surplus
FROZEN = -1


class Urn(Struct):
    tree: Tree
    size: int
    weights: Longs  # each leaf's present weight if it has changed in this round, or else FROZEN
    changed: Indices
    n_changed: int
    surplus: int
    turn: int
    turns: int
    misses: int  # picks of this round that fell in the surplus
    # The picks that were drawn for this round, one for each turn.
    leaves: Longs
    positions: Longs
    heights: Reals


def urn(size: int) -> Urn:
    """A sampler of `size` weights, which must be cleared before use."""
    leaves, positions = np.zeros((2, LONGEST_ROUND), np.int64)
    return Urn(
        tree=tree(size),
        size=size,
        weights=np.zeros(size, np.int64),
        changed=np.zeros(size + 1, np.int32),
        leaves=leaves,
        positions=positions,
        heights=np.zeros(LONGEST_ROUND),
    )


@inline
def clear(urn: Urn) -> None:
    empty(urn.tree)
    for leaf in range(urn.size):
        urn.weights[leaf] = FROZEN
    urn.n_changed = urn.surplus = urn.misses = urn.turn = urn.turns = 0


@inline
def reweigh(urn: Urn, leaf: int, weight: int) -> None:
    frozen, former = urn.tree.nodes[urn.tree.first + leaf], urn.weights[leaf]
    urn.surplus += max(weight, frozen) - max(former, frozen)
    urn.weights[leaf], urn.changed[urn.n_changed] = weight, leaf
    urn.n_changed += former == FROZEN


@inline
def settle(urn: Urn) -> None:
    """End a round: bring the tree up to date."""
    for at in range(urn.n_changed):
        leaf = urn.changed[at]
        set_weight(urn.tree, leaf, urn.weights[leaf])
        urn.weights[leaf] = FROZEN
    urn.n_changed = urn.surplus = 0


@inline
def deal(urn: Urn, stream: Stream) -> None:
    """Begin a round, from a settled tree whose total is not zero."""
    tree, nodes, positions, heights = urn.tree, urn.leaves, urn.positions, urn.heights
    turns = urn.turns + (1 if urn.misses * TURNS_PER_MISS <= urn.turns else -1)
    urn.turns = turns = min(max(turns, 1), LONGEST_ROUND)
    urn.turn = urn.misses = 0
    for turn in range(turns):
        target = uniform(stream) * tree.total
        nodes[turn], positions[turn] = descend(tree, ROOT, int(target))
        heights[turn] = target - np.floor(target)
    for _ in range(1, tree.depth):
        for turn in range(turns):
            nodes[turn], positions[turn] = descend(tree, nodes[turn], positions[turn])
    for turn in range(turns):
        nodes[turn] -= tree.first
        heights[turn] += positions[turn]


@inline
def pick(urn: Urn, target: float) -> tuple[int, float]:
    """The next leaf and height, given a target that is uniform up to the frozen total plus the surplus."""
    turn, at, position = urn.turn, 0, int(target)
    urn.turn += 1
    if position >= urn.surplus:
        return urn.leaves[turn], urn.heights[turn]
    urn.misses += 1
    while True:
        leaf = urn.changed[at]
        position -= max(urn.weights[leaf] - urn.tree.nodes[urn.tree.first + leaf], 0)
        if position < 0:
            return leaf, urn.weights[leaf] + position + (target - np.floor(target))
        at += 1
