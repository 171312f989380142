import numpy as np

from saltus.numerics.containers.heap import Heap, clear, rekey


def test_the_first_item_has_the_least_key():
    generator, heap, keys = np.random.default_rng(1), Heap().grow(10), np.full(25, np.inf)
    clear(heap)
    for size in (10, 25):
        heap.grow(size)
        for item in generator.integers(size, size=500):
            keys[item] = generator.choice([0, 1, 2, np.inf])
            rekey(heap, item, keys[item])
            assert keys[heap.items[0]] == keys.min()
            np.testing.assert_array_equal(heap.keys[heap.place], keys[:size])
