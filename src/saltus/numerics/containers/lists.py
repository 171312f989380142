"""Lists of indices in compressed sparse rows."""

from typing import Any

import numpy as np

from saltus.jit.structs import Indices, Longs, Table


class Lists(Table):
    """Row i holds `items[start[i]:start[i + 1]]`."""

    start: Indices
    items: Indices

    @classmethod
    def grouping(cls, rows: Any, items: Any, size: int) -> "Lists":
        """From pairs. Each row comes out sorted, without repeats."""
        keys = np.sort((np.asarray(rows, np.int64) << 32) | np.asarray(items, np.int64))
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return cls(start=starts(keys >> 32, size), items=keys.astype(np.int32))

    def lengths(self) -> Indices:
        return self.start[1:] - self.start[:-1]

    def pairs(self, rows: Any = None) -> tuple[Any, Any]:
        """Every item of the given rows (or of all), and its row's position among them."""
        if rows is None:
            return np.repeat(np.arange(len(self.start) - 1), self.lengths()), self.items
        start, places = select(self.start, rows)
        return np.repeat(np.arange(len(rows)), np.diff(start)), self.items[places]

    def places(self, index: int) -> slice:
        """Where a row lies in `items`, and in any array that has an entry for each item."""
        return slice(self.start[index], self.start[index + 1])

    def row(self, index: int) -> Indices:
        return self.items[self.places(index)]


def select(start: Indices, rows: Any) -> tuple[Longs, Longs]:
    """The starts of a table of just these rows, and where its items come from."""
    lengths = start[rows + 1] - start[rows]
    ends = np.cumsum(lengths)
    return np.append(0, ends), np.arange(lengths.sum()) + np.repeat(start[rows + 1] - ends, lengths)


def starts(rows: Any, size: int) -> Indices:
    """Where each row begins, once items with these row numbers are in order."""
    start = np.zeros(size + 1, np.int32)
    if len(rows):
        np.cumsum(np.bincount(rows, minlength=size), out=start[1:])
    return start
