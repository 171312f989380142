import numpy as np

from saltus.ensemble.backends.gpu.image import Image
from saltus.jit.layout import NOWHERE, WORD
from saltus.jit.structs import Flags, Indices, Reals, Struct, Table


class Fixed(Table):
    items: Indices


class Leaf(Struct):
    marks: Flags
    weight: float


class Root(Struct):
    fixed: Fixed
    results: Reals
    leaves: list[Leaf]
    again: Leaf
    absent: Reals
    count: int


def imaged():
    leaf, placed = Leaf(marks=[1, 2, 3], weight=0.5), []
    root = Root(fixed=Fixed(items=[7]), results=np.zeros(100), leaves=[leaf], again=leaf, count=9)

    def place(array):
        placed.append(array.tolist())
        return 1000 * len(placed)

    return root, Image(root, [root.results], place), placed


def test_shared_parts_are_placed_once_and_the_rest_points_into_the_image():
    _, image, placed = imaged()
    assert placed == [[0.0] * 100, [7], [2000]]
    inside = [NOWHERE + WORD * word for word in range(10)]
    root, leaf = [3000, 1000, inside[6], inside[7], 0, 9], [inside[9], np.float64(0.5).view(np.int64)]
    assert image.words.tolist() == [*root, inside[7], *leaf, 0x030201]
    assert sorted(image.pointers) == [2, 3, 6, 7]


def test_restoring_changes_numbers_and_leaves_pointers():
    root, image, _ = imaged()
    words, before = image.words.copy(), root.again.address
    words[image.word(root, "count")], words[-1] = -4, 0x060504
    words.view(float)[image.word(root.again, "weight")] = 2.5
    image.restore(words)
    assert (root.count, root.again.weight, root.again.marks.tolist()) == (-4, 2.5, [4, 5, 6])
    assert root._views[np.int64][3] == before
