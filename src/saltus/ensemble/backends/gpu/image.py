"""A graph of Structs, laid out for a device.

What all threads share is placed once. The rest becomes one run of words, of which each thread has a copy.
Pointers within that run are offsets from its start, so it can be moved anywhere by adding one address.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from saltus.jit.structs import NUMBERS, Struct, Table, address_of

WORD = 8  # bytes


class Image:
    """The part of a graph that each thread owns. The root is at its start.

    Args:
        shared: arrays that threads share, beside those of Tables.
        place: puts an array on the device, and returns its address there.

    Attributes:
        offsets: the words that point into the image.
    """

    def __init__(self, root: Struct, shared: Iterable[Any], place: Callable[[Any], int]) -> None:
        self._place = place
        self._addresses = {id(array): place(array) for array in shared}
        self._owned: dict[int, tuple[int, Any]] = {}
        self._pieces: list[Any] = []
        self._offsets: list[int] = []
        self._size = 0
        self._own(root)
        self.words, self.offsets = np.concatenate(self._pieces), np.array(self._offsets, np.int64)

    def word(self, struct: Struct, name: str) -> int:
        """Where a field is."""
        return self._owned[id(struct)][0] + list(struct.fields).index(name)

    def restore(self, words: Any) -> None:
        """Give the graph the numbers of a thread's copy."""
        for start, node in self._owned.values():
            if isinstance(node, np.ndarray):
                node.reshape(-1)[:] = words[start:].view(node.dtype)[: node.size]
            elif isinstance(node, Struct):
                for at, (name, hint) in enumerate(node.fields.items()):
                    if hint in NUMBERS:
                        setattr(node, name, words.view(NUMBERS[hint])[start + at])

    def _own(self, node: Any) -> int:
        if id(node) not in self._owned:
            start, words = self._size, _words(node)
            self._owned[id(node)] = start, node
            self._pieces.append(words)
            self._size += len(words)
            for at, child in _children(node):
                if isinstance(child, Table) or id(child) in self._addresses:
                    words[at] = self._share(child)
                else:
                    words[at] = WORD * self._own(child)
                    self._offsets.append(start + at)
        return self._owned[id(node)][0]

    def _share(self, node: Any) -> int:
        if id(node) not in self._addresses:
            content = node if isinstance(node, np.ndarray) else _words(node)
            for at, child in _children(node):
                content[at] = self._share(child)
            self._addresses[id(node)] = self._place(content)
        return self._addresses[id(node)]


def _words(node: Any) -> Any:
    """A copy of what the host's kernels see."""
    if isinstance(node, Struct):
        return node._views[np.int64][: len(node.fields)].copy()
    if isinstance(node, list):
        return np.array([address_of(item) for item in node], np.int64)
    words = np.zeros(-(-node.nbytes // WORD), np.int64)
    words.view(node.dtype)[: node.size] = node.reshape(-1)
    return words


def _children(node: Any) -> Iterator[tuple[int, Any]]:
    """The data that a node points to, by word. Functions keep the host's addresses, which no GPU reads."""
    if isinstance(node, Struct):
        node = [vars(node).get(name) for name in node.fields]
    for at, child in enumerate(node if isinstance(node, list) else ()):
        if isinstance(child, Struct | list | np.ndarray):
            yield at, child
