"""An indexed binary min-heap. Every item is always in it, with an infinite key when it is idle."""

import numpy as np

from saltus.jit.native import inline
from saltus.jit.structs import Indices, Reals, Struct


class Heap(Struct):
    """`items[0]` has the least key, `keys[0]`."""

    size: int
    keys: Reals  # the key at each place in the heap
    items: Indices  # the item at each place
    place: Indices  # each item's place

    def grow(self, size: int) -> "Heap":
        """Add idle items."""
        new = np.arange(self.size, size)
        fillers = {"keys": np.inf + new, "items": new, "place": new}
        for name, filler in fillers.items():
            setattr(
                self,
                name,
                np.concatenate([getattr(self, name)[: self.size], filler]) if self.size else filler,
            )
        self.size = size
        return self


@inline
def clear(heap: Heap) -> None:
    for item in range(heap.size):
        heap.keys[item] = np.inf
        heap.items[item] = heap.place[item] = item


@inline
def rekey(heap: Heap, item: int, key: float) -> None:
    """Give an item a new key, in O(log size)."""
    keys, items, place = heap.keys, heap.items, heap.place
    hole = place[item]
    while True:
        next_hole = (hole - 1) >> 1
        if hole == 0 or not key < keys[next_hole]:
            next_hole = 2 * hole + 1
            if next_hole + 1 < heap.size:
                next_hole += keys[next_hole + 1] < keys[next_hole]
            if next_hole >= heap.size or not keys[next_hole] < key:
                break
        keys[hole], items[hole] = keys[next_hole], items[next_hole]
        place[items[hole]] = hole
        hole = next_hole
    keys[hole], items[hole], place[item] = key, item, hole
