"""A tree of whole-number weights, four children a node: O(log n) to change one, or to pick one.

Whole numbers add exactly, so totals cannot drift, reach zero when every weight does, and never lead to a
weight of zero.
"""

import numpy as np

from saltus.jit.native import inline
from saltus.jit.structs import Longs, Struct

SHIFT = 2
FANOUT = 1 << SHIFT
ROOT = -1  # the root is not in `nodes`; its weight is `Tree.total`


class Tree(Struct):
    nodes: Longs  # level by level from the top
    size: int
    first: int  # the node of leaf 0
    depth: int
    total: int


def tree(leaves: int) -> Tree:
    depth = -(-max(leaves - 1, 1).bit_length() // SHIFT)
    first = sum(FANOUT**level for level in range(1, depth))
    size = first + leaves + FANOUT
    return Tree(nodes=np.zeros(size, np.int64), size=size, first=first, depth=depth)


@inline
def empty(tree: Tree) -> None:
    tree.total = 0
    for node in range(tree.size):
        tree.nodes[node] = 0


@inline
def set_weight(tree: Tree, leaf: int, weight: int) -> None:
    nodes, node = tree.nodes, tree.first + leaf
    change = weight - nodes[node]
    while node > ROOT:
        nodes[node] += change
        node = (node >> SHIFT) - 1
    tree.total += change


@inline
def descend(tree: Tree, node: int, position: int) -> tuple[int, int]:
    """The child of a node that holds a position, and how far into it that is, without branching.

    From the ROOT and a position below the total, `depth` descents lead to a leaf.
    """
    first = (node + 1) << SHIFT
    a, b, c = tree.nodes[first], tree.nodes[first + 1], tree.nodes[first + 2]
    far = position >= a + b
    position -= a + b if far else 0
    near = c if far else a
    second = position >= near
    return first + 2 * far + second, position - (near if second else 0)
