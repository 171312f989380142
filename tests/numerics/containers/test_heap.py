import numpy as np

from saltus.numerics.containers.heap import Heap, clear, rekey


def test_the_first_item_is_least_by_key_then_tie_then_rank():
    generator, heap, keys = np.random.default_rng(1), Heap().grow(10), np.full(25, np.inf)
    clear(heap)
    for size in (10, 25):
        heap.grow(size)
        for item in generator.integers(size, size=500):
            keys[item] = generator.choice([0, 1, 2, np.inf])
            heap.tie[item], heap.rank[item] = generator.integers(2), item
            rekey(heap, item, keys[item])
            assert heap.items[0] == np.lexsort((heap.rank, heap.tie, keys[:size]))[0] or keys.min() == np.inf
            np.testing.assert_array_equal(heap.keys[heap.place], keys[:size])
